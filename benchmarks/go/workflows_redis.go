package main

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const lifetime = 24 * time.Hour

// countOnce takes the run's hash and its list, and a step's key, amount and element.
var countOnce = redis.NewScript(`
if redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2]) == 0 then return 0 end
redis.call('HINCRBY', KEYS[1], 'total', ARGV[2])
if redis.call('RPUSH', KEYS[2], ARGV[3]) == 1 then redis.call('EXPIRE', KEYS[2], 86400) end
return 1`)

// setStatus changes one field of the order in the run's hash.
var setStatus = redis.NewScript(`
local order = cjson.decode(redis.call('HGET', KEYS[1], 'order'))
order.progress.status = ARGV[1]
return redis.call('HSET', KEYS[1], 'order', cjson.encode(order))`)

// redisWorkflows makes whole runs on plain Redis, with no sidecar, history or spans. That is the limit.
type redisWorkflows struct{ client *redis.Client }

// redisRun is one run's hash and list.
type redisRun struct {
	*redis.Client
	hash, list string
}

func (w redisWorkflows) run(id string) redisRun { return redisRun{w.client, id, id + "/list"} }

func (w redisWorkflows) order(id string) orderRun { return w.run(id) }

func (w redisWorkflows) conversation(id string) conversationRun { return w.run(id) }

// begin stores the run's first fields.
func (r redisRun) begin(ctx context.Context, fields ...any) error {
	all := r.TxPipeline()
	all.HSet(ctx, r.hash, fields...)
	all.Expire(ctx, r.hash, lifetime)
	_, err := all.Exec(ctx)
	return err
}

func (r redisRun) start(ctx context.Context, input string) error {
	return r.begin(ctx, "input", input, "settings", settings, "order", newOrder)
}

func (r redisRun) handleRow(ctx context.Context, row int) error {
	read, err := r.HGet(ctx, r.hash, "settings").Bytes()
	result, unreadable := priced(row, read)
	keys := []string{r.hash, r.list}
	return cmp.Or(err, unreadable, countOnce.Run(ctx, r, keys, rowKey(row, "price"), result.Price, result.json()).Err())
}

func (r redisRun) setStatus(ctx context.Context, status string) error {
	return setStatus.Run(ctx, r, []string{r.hash}, status).Err()
}

func (r redisRun) summary(ctx context.Context) (s orderSummary, _ error) {
	all := r.Pipeline()
	total, order, results := all.HGet(ctx, r.hash, "total"), all.HGet(ctx, r.hash, "order"), all.LRange(ctx, r.list, 0, -1)
	_, err := all.Exec(ctx)
	whole := `{"total":` + total.Val() + `,"order":` + order.Val() + `,"results":[` + strings.Join(results.Val(), ",") + "]}"
	err = cmp.Or(err, json.Unmarshal([]byte(whole), &s))
	return s, err
}

func (r redisRun) complete(ctx context.Context) error {
	all := r.TxPipeline()
	all.Unlink(ctx, r.hash, r.list)
	all.Set(ctx, r.hash+"/ended", "completed", lifetime)
	_, err := all.Exec(ctx)
	return err
}

func (r redisRun) open(ctx context.Context) error { return r.begin(ctx, "total", 0) }

func (r redisRun) takeTurn(ctx context.Context, turn int, text string) error {
	err := r.LRange(ctx, r.list, -windowTurns, -1).Err()
	return cmp.Or(err, countOnce.Run(ctx, r, []string{r.hash, r.list}, turn, tokensPerTurn, text).Err())
}

func (r redisRun) transcript(ctx context.Context) (t transcript, _ error) {
	all := r.Pipeline()
	tokens, messages := all.HGet(ctx, r.hash, "total"), all.LRange(ctx, r.list, 0, -1)
	_, err := all.Exec(ctx)
	whole := `{"tokens":` + tokens.Val() + `,"messages":[` + strings.Join(messages.Val(), ",") + "]}"
	err = cmp.Or(err, json.Unmarshal([]byte(whole), &t))
	return t, err
}

func (r redisRun) close(ctx context.Context) error { return r.complete(ctx) }
