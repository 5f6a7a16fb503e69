<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** Reads the classes that a serialized command needs, without unserializing it, which would run the app's code. */
final class SerializedClasses
{
    private const TOKEN = '/([sOCE]):(\d+):"/';
    /** These two name the class that they stand for in their first property. */
    private const NAMED = '/\G(?:\w+\\\\)+(?:ModelIdentifier|CallQueuedListener)":\d+:\{s:5:"class";'
        . 's:\d+:"((?:\w+\\\\)+\w+)"/';

    /** @return list<string> with those of its chain */
    public static function in(string $serialized): array
    {
        // Most commands are one object, whose class the payload names anyway.
        if (!preg_match('/[;"][OCE]:\d+:"|CallQueuedListener"/', $serialized)) {
            return [];
        }

        return array_values(array_unique(self::scan($serialized)));
    }

    /** @return list<string> */
    private static function scan(string $text): array
    {
        [$classes, $at, $chained] = [[], 0, 0];
        while ($at < strlen($text) && preg_match(self::TOKEN, $text, $token, PREG_OFFSET_CAPTURE, $at)) {
            $start = $token[0][1] + strlen($token[0][0]);
            $value = substr($text, $start, (int) $token[2][0]);
            // Past the value, so that a user's text is never taken for an object.
            $at = $start + strlen($value);
            if ($token[1][0] !== 's') {
                $classes[] = explode(':', $value)[0];
                if (preg_match(self::NAMED, $text, $named, 0, $start)) {
                    $classes[] = $named[1];
                }
            } elseif ($chained > 0) {
                $chained--;
                array_push($classes, ...self::scan($value));
            } elseif ($value === 'chained' && preg_match('/\G";a:(\d+):/', $text, $count, 0, $at)) {
                $chained = (int) $count[1];
            }
        }

        return $classes;
    }
}
