apiVersion: v2
name: greeter
description: A web server that says one thing.
version: 1.0.0
