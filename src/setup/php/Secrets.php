<?php

declare(strict_types=1);

namespace Drover\Setup;

use Illuminate\Container\Container;
use ParseError;
use Throwable;

/** Keeps the app's passwords and keys out of the errors that are passed on. */
final class Secrets
{
    public static function describe(Throwable $error): string
    {
        $place = $error instanceof ParseError ? " in {$error->getFile()}:{$error->getLine()}" : '';

        return self::hide($error->getMessage() ?: $error::class) . $place;
    }

    public static function hide(string $text): string
    {
        $settings = [getenv(), $_ENV];
        if (class_exists(Container::class, false) && Container::getInstance()->bound('config')) {
            $settings[] = Container::getInstance()->make('config')->all();
        }
        $secrets = [];
        array_walk_recursive($settings, static function (mixed $value, int|string $name) use (&$secrets): void {
            // A shorter value would match inside ordinary words.
            if (is_string($value) && strlen($value) > 3 && preg_match('/(pass(word)?|secret|token|key)$/i', "$name")) {
                $secrets[$value] = '***';
            }
        });
        $text = strtr($text, $secrets);
        $text = (string) preg_replace('~(://[^:/@\s]*:)\S+@~', '$1***@', $text);

        return substr(trim((string) preg_replace('/\s+/', ' ', $text)), 0, 400);
    }
}
