package main

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// saveScript runs the commands that MONITOR shows for a save through Dapr.
const saveScript = `
local version = redis.call('HGET', KEYS[1], 'version')
redis.call('HGET', KEYS[1], 'first-write')
if ARGV[1] ~= '' and ARGV[1] ~= version then return redis.error_reply('STALE etag') end
redis.call('HSET', KEYS[1], 'data', ARGV[2])
return redis.call('HINCRBY', KEYS[1], 'version', 1)`

// proxy is the least that a sidecar of Dapr's design could do: no tracing, metrics or policies.
func proxy(address, redisAddress string) error {
	store := redis.NewClient(&redis.Options{Addr: redisAddress, PoolSize: 64})
	get := func(ctx context.Context, request message) (message, error) {
		fields, err := store.HGetAll(ctx, "proxy||"+string(request.first(2))).Result()
		return message{}.with(1, fields["data"]).with(2, fields["version"]), err
	}
	save := func(ctx context.Context, request message) (message, error) {
		item := request.first(2)
		key := "proxy||" + string(item.first(1))
		err := store.Eval(ctx, saveScript, []string{key}, []byte(item.first(3).first(1)), []byte(item.first(2))).Err()
		if err == nil {
			err = store.Expire(ctx, key, 24*time.Hour).Err()
		} else if strings.HasPrefix(err.Error(), "STALE") {
			err = status.Error(codes.Aborted, err.Error())
		}
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return serve(listener, daprService, map[string]handler{"GetState": get, "SaveState": save})
}
