<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** Reads the classes that a serialized command needs, without unserializing it, which would run the app's code. */
final class SerializedClasses
{
    private const TOKEN = '/([sOCE]):(\d+):"/';
    /** ModelIdentifier and CallQueuedListener each stand for another class, which their first property names. */
    private const WRAPPED_CLASS = '/\G(?:\w+\\\\)+(?:ModelIdentifier|CallQueuedListener)":\d+:\{s:5:"class";'
        . 's:\d+:"((?:\w+\\\\)+\w+)"/';

    /** @return list<string> The classes that the command needs, including those of the jobs chained to it. */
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
        $classes = [];
        $offset = 0;
        // Each job of a chain is serialized into a string of its own. This counts the ones that are still to come.
        $chained = 0;
        while ($offset < strlen($text) && preg_match(self::TOKEN, $text, $token, PREG_OFFSET_CAPTURE, $offset)) {
            $start = $token[0][1] + strlen($token[0][0]);
            $value = substr($text, $start, (int) $token[2][0]);
            // The scan goes on after the value, so that a user's text is never taken for an object.
            $offset = $start + strlen($value);
            if ($token[1][0] !== 's') {
                $classes[] = explode(':', $value)[0];
                if (preg_match(self::WRAPPED_CLASS, $text, $named, 0, $start)) {
                    $classes[] = $named[1];
                }
            } elseif ($chained > 0) {
                $chained--;
                array_push($classes, ...self::scan($value));
            } elseif ($value === 'chained' && preg_match('/\G";a:(\d+):/', $text, $count, 0, $offset)) {
                $chained = (int) $count[1];
            }
        }

        return $classes;
    }
}
