std = "lua51"
read_globals = { "ARGV", "KEYS", "cmsgpack", "redis", "struct" }
