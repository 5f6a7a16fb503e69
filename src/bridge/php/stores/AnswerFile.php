<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** The file in memory, at descriptor 3, from which the master reads a store request's progress and its answer. */
final class AnswerFile
{
    /** Progress is padded to this length, so that each report overwrites the last in one write. */
    private const PROGRESS_BYTES = 200;

    /** @var resource */
    private $file;

    public function __construct()
    {
        $this->file = fopen('php://fd/3', 'w') ?: exit(1);
    }

    /**
     * It also stands as the answer if this process is killed.
     *
     * @param array<string, int|bool> $figures
     */
    public function reportProgress(array $figures): void
    {
        rewind($this->file);
        fwrite($this->file, str_pad((string) json_encode(['unfinished' => true] + $figures), self::PROGRESS_BYTES));
    }

    public function finish(string $answer): void
    {
        rewind($this->file);
        fwrite($this->file, $answer);
        ftruncate($this->file, strlen($answer));
    }
}
