"""What Redis holds: its keys, the stored form of values, and events.

An execution's keys (keys.py) expire with its lifetime, plus up to 1% or 5 s so that not every call has to renew them,
or after completion with `keep_history`. `recent` lasts for minutes after its last use, or an hour after a deletion.
`marker` lasts at least six minutes after completion, and otherwise until a sidecar has seen the run expire, or 30 days
more. A key that belongs to no execution lasts at least 30 days after it was last needed.

The fields of the `state` hash, and the files of lua/includes/ that lay them out:

    head, reason             the format number, state, revision, clocks and counters; the last reason (head.lua)
    origin, copy             what a fork or an import is a copy of, and the request that made it
    v<key>, V<digest>        a variable, where a scope or name of over 64 bytes is hashed (records.lua)
    k<id><key>               which leaf of an object has a key (key_index.lua)
    r<digest>                a receipt (receipts.lua)
    c…, C…, q…               outcomes for resends, for five minutes (resends.lua)
    ledger, o…               the pieces' total size, and those that no variable holds (pieces.lua, retention.lua)
    e<epoch>                 the last revision of an earlier epoch (execution.lua)
    deferred, continuations  work that is committed and not finished (deferred.lua)

A variable's key is its scope, a zero byte and its name. Each segment of the scope ends with the byte 1, and the bytes
0 to 2 in it are escaped. An epoch is an unbroken run of revisions on one primary, and a state token is
EPOCH.REVISION.TIME (tokens.lua).

The fields of the `values` hash:

    #P<id>, #Q<id>, #T<id>   a piece of JSON, a sealed one, and one that lists others (pieces.py)
    <a piece's field>n       how many hold that piece
    #N<id>                   a node of a container (nodes.lua)
    #S…, #E<revision>        an event's large values, and an event that is large without them (event_parts.lua)
    #M…                      members that deferred work has yet to add
"""
