<?php

declare(strict_types=1);

namespace Drover\Bridge;

use FFI;

/**
 * Most of a bare PHP's resident memory is code of its libraries that only its start has run. Once those pages are
 * unmapped they are mere file cache, and the few that a poll needs are mapped again as it touches them.
 */
final class StartupPages
{
    private const MADV_DONTNEED = 4;
    /** A read-only mapping of a file. One with anonymous pages has been relocated, and those changes would be lost. */
    private const UNCHANGED_MAPPING = '~^(\w+)-(\w+) r-.p \S+ \S+ \d+ +/.*\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB\n'
        . '(?:[A-Z].*\n)*?Swap: +(\d+) kB~m';

    /** Does nothing without FFI. */
    public static function unmap(): void
    {
        ErrorGuard::run(static function (): void {
            if (extension_loaded('ffi') || @dl('ffi')) {
                self::unmapThrough(FFI::cdef('int madvise(uintptr_t address, size_t length, int advice);'));
            }
        });
    }

    private static function unmapThrough(mixed $libc): void
    {
        $mappings = (string) file_get_contents('/proc/self/smaps');
        preg_match_all(self::UNCHANGED_MAPPING, $mappings, $found, PREG_SET_ORDER);
        foreach ($found as [, $start, $end, $anonymous, $swapped]) {
            if ($anonymous === '0' && $swapped === '0') {
                $libc->madvise((int) hexdec($start), (int) (hexdec($end) - hexdec($start)), self::MADV_DONTNEED);
            }
        }
    }
}
