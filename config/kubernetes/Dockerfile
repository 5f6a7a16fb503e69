# PHP and Drover, without an app; app.Dockerfile adds that. After scripts/release, or with a release's files in a folder:
#   docker build -f config/kubernetes/Dockerfile -t drover-php build/dist
# For Arm, add: --platform linux/arm64 --build-arg MACHINE=aarch64

FROM php:8.4-cli
ARG VERSION=0.2.0
ARG MACHINE=x86_64
# Job timeouts need pcntl, and a shared opcache needs both it and opcache. Add your app's own extensions.
RUN docker-php-ext-install opcache pcntl pdo_mysql \
    && pecl install redis-6.2.0 \
    && docker-php-ext-enable redis \
    && rm -rf /tmp/pear
# The file needs no library. Webhooks need curl, which the php images have.
COPY drover-${VERSION}-${MACHINE} /usr/local/bin/drover
RUN chmod 755 /usr/local/bin/drover && drover --version

# www-data, as a number so that Kubernetes can tell that it is not root.
USER 33:33
EXPOSE 9750
CMD ["drover", "run"]
