# The image that deployment.yaml runs. From the app's directory, after `composer install --no-dev`:
#   docker build -f PATH/TO/app.Dockerfile -t registry.example.com/shop-workers:1 .
# List .env and bootstrap/cache/config.php in the app's .dockerignore: its settings come from a Secret.
ARG BASE=drover-php:latest
FROM ${BASE}
WORKDIR /var/www/shop
COPY --chown=33:33 . .
