package runvars

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
)

func TestWhatJSONCannotHoldIsRefused(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, value := range []any{
		math.NaN(), []float64{math.Inf(1)}, make(chan int), cycle, RawJSON(""), []RawJSON{"{"},
		"\xff", map[string]int{"\xff": 1}, struct{ Text *string }{new("a\xc3")}, []any{Template("{{ vars.x }}")},
	} {
		failsWith(t, errorOf(encode(value)), ErrInvalidValue)
	}
}

func TestTextThatOnlyLooksDamagedIsKept(t *testing.T) {
	for _, text := range []string{"\ufffd", `\ufffd`, "{{ <&> }}\x00"} {
		equal(t, must(As[string](RawJSON(must(encode(text))))), text)
	}
}

func TestIntegerIsDecodedExactlyOrNotAtAll(t *testing.T) {
	equal(t, must(As[int64]("9007199254740993")), 9007199254740993)
	equal(t, must(As[any]("9007199254740993")), any(json.Number("9007199254740993")))
	equal(t, must(As[float64]("1.10")), 1.1)
	equal(t, must(As[float64]("18446744073709551616")), 1<<64)
	equal(t, must(RawJSON("3.00").Int64()), 3)
	type order struct {
		ID    int64
		Price float64
	}
	equal(t, must(As[order](`{"ID": 9007199254740993, "Price": 0.1}`)), order{9007199254740993, 0.1})
	for _, err := range []error{
		errorOf(As[float64]("9007199254740993")),
		errorOf(As[float32]("16777217")),
		errorOf(As[float64]("1e999")),
		errorOf(As[any]("[1e999]")),
		errorOf(As[map[string][]order](`{"a": [{"Price": 9007199254740993}]}`)),
		errorOf(As[int8]("300")),
		errorOf(As[int]("null")),
		errorOf(RawJSON("1.5").Int64()),
		errorOf(RawJSON("9223372036854775808").Int64()),
		errorOf(RawJSON(`"1"`).Int64()),
	} {
		equal(t, err != nil, true)
	}
}

func TestFractionIsTheNearestFloatWhateverItsDigits(t *testing.T) {
	for text, nearest := range map[RawJSON]float64{"65.27000000000000004": 65.27, "3.0": 3, "1E2": 100, "1e-999": 0} {
		equal(t, must(As[float64](text)), nearest)
		equal(t, must(As[float32](text)), float32(nearest))
		equal(t, must(As[any](text)), any(nearest))

		type inner struct{ Any any }
		type outer struct {
			inner
			Float  *float64
			ByName map[string]inner
			Exact  json.Number
		}
		decoded := must(As[outer](`{"Any": [{"a": ` + text + `}, 7], "ByName": {"b": {"Any": ` + text + `}}, "Float": ` + text + `, "Exact": ` + text + `}`))
		equal(t, reflect.DeepEqual(decoded, outer{
			inner{[]any{map[string]any{"a": nearest}, json.Number("7")}}, &nearest, map[string]inner{"b": {nearest}}, json.Number(text),
		}), true)

		var exact any
		equal(t, text.DecodeExact(&exact), nil)
		equal(t, exact, any(json.Number(text)))
	}
}

func TestAnyFloatComesBackAndAnyIntegerComesBackOrFails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		if float := math.Float64frombits(random.Uint64()); !math.IsNaN(float) && !math.IsInf(float, 0) {
			equal(t, must(As[float64](RawJSON(must(encode(float))))), float)
		}
		integer := random.Int64() >> random.IntN(20)
		text := strconv.FormatInt(integer, 10)
		if float, err := As[float64](RawJSON(text)); err == nil {
			equal(t, int64(float) == integer || must(encode(float)) == text, true)
		} else {
			equal(t, integer > 1<<53, true)
		}
	}
}
