"""Executions in Redis: the Lua script, group commit, topologies, snapshots and history."""
