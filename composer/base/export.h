#pragma once

/// Marks what a shared library exports. Everything else is hidden.
#define COMPOSER_API __attribute__((visibility("default")))
