<?xml version="1.0"?>
<ruleset name="Drover">
    <file>src/bridge/php</file>
    <file>src/setup/php</file>
    <file>bench</file>
    <file>tests/app</file>
    <file>tests/oracle</file>
    <file>tests/release</file>
    <arg name="extensions" value="php"/>
    <rule ref="PSR12"/>
</ruleset>
