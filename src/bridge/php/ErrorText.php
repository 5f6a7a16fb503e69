<?php

declare(strict_types=1);

namespace Drover\Bridge;

use PDOException;
use Throwable;

/** Words an error for the master, which may log it or show it to an operator. */
final class ErrorText
{
    /** Gives the error's message on one line, without the credentials that a URL in it may hold. */
    public static function of(Throwable $error): string
    {
        $awsMessage = method_exists($error, 'getAwsErrorMessage') ? $error->getAwsErrorMessage() : '';
        $message = $awsMessage ?: $error->getMessage();
        $line = preg_replace(['~(?<=://)[^/\s@]+@~', '~(?<=password=)[^&\s]+~', '~\s+~'], ['', '', ' '], $message);

        return $line ?: $error::class;
    }

    /** For a shutdown function. Null unless PHP is ending for a fatal error, which may be that memory has run out. */
    public static function ofFatalError(): ?string
    {
        $error = error_get_last();
        $fatal = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;
        if ($error === null || ($error['type'] & $fatal) === 0) {
            return null;
        }
        ini_set('memory_limit', '-1');

        return "PHP Fatal error: {$error['message']} in {$error['file']}:{$error['line']}";
    }

    /** Like of(), but a failed query gives only the database's own message, without the statement and its values. */
    public static function withoutQuery(Throwable $error): string
    {
        $previous = $error->getPrevious();

        return self::of($previous instanceof PDOException ? $previous : $error);
    }
}
