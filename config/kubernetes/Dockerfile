# PHP and Drover, without an app; app.Dockerfile adds that. From the root of Drover's source:
#   docker build -f config/kubernetes/Dockerfile -t drover-php .
# Both stages must be of one Debian release, whose names for the libraries are used below.

FROM debian:bookworm-slim AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ meson ninja-build pkg-config libuv1-dev libyaml-cpp-dev \
        libhiredis-dev libfmt-dev libcli11-dev nlohmann-json3-dev libsqlite3-dev libssl-dev libmicrohttpd-dev \
        libjs-chart.js node-mithril \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN meson setup build -Dman=disabled -Dstrip=true \
    && meson install -C build --destdir /staged

FROM php:8.4-cli-bookworm
# Drover loads libmicrohttpd and OpenSSL only once it needs them, so ldd does not list them. curl sends webhooks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libuv1 libyaml-cpp0.7 libhiredis0.14 libfmt9 libsqlite3-0 libmicrohttpd12 \
        libssl3 curl ca-certificates \
    && rm -rf /var/lib/apt/lists/*
# Job timeouts need pcntl, and a shared opcache needs both it and opcache. Add your app's own extensions.
RUN docker-php-ext-install opcache pcntl pdo_mysql \
    && pecl install redis-6.2.0 \
    && docker-php-ext-enable redis \
    && rm -rf /tmp/pear
COPY --from=build /staged/usr/local/bin/drover /usr/local/bin/drover
RUN drover --version

# www-data, as a number so that Kubernetes can tell that it is not root.
USER 33:33
EXPOSE 9750
CMD ["drover", "run"]
