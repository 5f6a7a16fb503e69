<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** Turns the SSL context options of a Redis connection into what the master needs to open the same connection. */
final class RedisTls
{
    private const DEFAULTS = [
        'verify_peer' => true,
        'verify_peer_name' => true,
        'allow_self_signed' => false,
        'SNI_enabled' => true,
        'peer_name' => null,
        'cafile' => null,
        'local_cert' => null,
        'local_pk' => null,
    ];

    /**
     * Null if an option is set that the master would not apply. The probe then reaches the server.
     *
     * @param array<mixed> $options
     * @return array<string, string|bool>|null
     */
    public static function describe(string $host, array $options): ?array
    {
        $options += self::DEFAULTS;
        $unknown = array_filter(array_diff_key($options, self::DEFAULTS), static fn ($value): bool => $value !== null);
        $verifiesPeer = (bool) $options['verify_peer'];
        if ($unknown !== [] || ($verifiesPeer && !$options['cafile'] && self::hasOwnDirectory())) {
            return null;
        }
        $ownFile = $options['cafile'] ?: ini_get('openssl.cafile');
        $caFile = $ownFile ?: getenv('SSL_CERT_FILE') ?: openssl_get_cert_locations()['default_cert_file'];

        return [
            'tls_peer_name' => (string) ($options['peer_name'] ?? rtrim($host, '.')),
            'tls_verify_peer' => $verifiesPeer,
            'tls_verify_peer_name' => (bool) $options['verify_peer_name'],
            'tls_allow_self_signed' => (bool) $options['allow_self_signed'],
            'tls_sni' => (bool) $options['SNI_enabled'],
            'tls_system_cas' => $verifiesPeer && !$ownFile,
            'tls_cafile' => $verifiesPeer ? self::absolutePath($caFile) : '',
            'tls_local_cert' => self::absolutePath($options['local_cert']),
            'tls_local_pk' => self::absolutePath($options['local_pk'] ?: $options['local_cert']),
        ];
    }

    /** The master searches no directory of authorities but the host's, since a file in one could make it hang. */
    private static function hasOwnDirectory(): bool
    {
        $directory = ini_get('openssl.capath') ?: getenv('SSL_CERT_DIR');

        return $directory && @realpath($directory) !== @realpath(openssl_get_cert_locations()['default_cert_dir']);
    }

    /** Links are kept, since a certificate is often renewed by changing one. */
    private static function absolutePath(mixed $path): string
    {
        $path = (string) $path;

        return $path === '' || $path[0] === '/' ? $path : getcwd() . "/$path";
    }
}
