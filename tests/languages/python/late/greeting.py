"""Nothing imports this until a handler does. Its folder is a namespace package."""

GREETING = "hello"
