// Decoding JSON text into Go values without changing an integer.

package runvars

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
)

// RawJSON is JSON text. Values are read in this form, and one that is written in it is stored exactly.
type RawJSON string

// MarshalJSON gives the text, so that a RawJSON may be part of another value.
func (r RawJSON) MarshalJSON() ([]byte, error) {
	return []byte(r), nil
}

// UnmarshalJSON keeps the text.
func (r *RawJSON) UnmarshalJSON(text []byte) error {
	*r = RawJSON(text)
	return nil
}

// As decodes a value into a T, as [RawJSON.Decode] does.
func As[T any](value RawJSON) (T, error) {
	var decoded T
	if err := value.Decode(&decoded); err != nil {
		return *new(T), err
	}
	return decoded, nil
}

// Int64 gives a whole number however it is written, such as a total of 3.00.
func (r RawJSON) Int64() (int64, error) {
	if number, ok := new(big.Rat).SetString(strings.TrimSpace(string(r))); ok && number.IsInt() && number.Num().IsInt64() {
		return number.Num().Int64(), nil
	}
	return 0, errors.New("runvars: the value is not a whole number that an int64 can hold")
}

// Decode is json.Unmarshal, except that it never changes an integer. In an interface, a number that
// is written with a point or an exponent becomes the nearest float64, and an integer becomes a
// json.Number. It is an error if a float can't hold an integer, as with 9007199254740993, or if the
// whole value is null and the target can't be nil.
func (r RawJSON) Decode(target any) error {
	if err := r.DecodeExact(target); err != nil {
		return err
	}
	return fractionsToFloats(reflect.ValueOf(target), map[pointer]bool{})
}

// DecodeExact is [RawJSON.Decode], except that a fraction in an interface keeps its digits, as a json.Number.
func (r RawJSON) DecodeExact(target any) error {
	if err := r.decoder().Decode(target); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			mismatch.Value, _, _ = strings.Cut(mismatch.Value, " ") // A number's digits follow its kind, and may be secret.
		}
		return fmt.Errorf("runvars: can't decode the value into %T: %w", target, err)
	}
	if _, decodesItself := target.(json.Unmarshaler); r == "null" && !decodesItself {
		switch reflect.TypeOf(target).Elem().Kind() {
		case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
		default:
			return fmt.Errorf("runvars: the value is null, which %v can't hold", reflect.TypeOf(target).Elem())
		}
	}
	return r.checkFloats(target)
}

func (r RawJSON) decoder() *json.Decoder {
	decoder := json.NewDecoder(strings.NewReader(string(r)))
	decoder.UseNumber()
	return decoder
}

// checkFloats fails if a float in the decoded value is the rounded form of an integer in the text.
func (r RawJSON) checkFloats(decoded any) error {
	floats := map[int]map[float64]bool{}
	for leaf := range leaves(decoded) {
		if leaf.CanFloat() {
			bits := leaf.Type().Bits()
			if floats[bits] == nil {
				floats[bits] = map[float64]bool{}
			}
			floats[bits][leaf.Float()] = true
		}
	}
	for bits, held := range floats {
		decoder := r.decoder()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			number, isNumber := token.(json.Number)
			if !isNumber || isFraction(number) {
				continue
			}
			if nearest, _ := strconv.ParseFloat(string(number), bits); held[nearest] && !standsFor(nearest, bits, string(number)) {
				return fmt.Errorf("runvars: a float%d can't hold an integer in the value; use an integer type or json.Number", bits)
			}
		}
	}
	return nil
}

// standsFor tells whether a float is the integer exactly, or is written as it.
func standsFor(float float64, bits int, number string) bool {
	shortest := strconv.FormatFloat(float, 'f', -1, bits)
	if shortest == number {
		return true
	}
	wanted, ok := new(big.Rat).SetString(number)
	written, _ := new(big.Rat).SetString(shortest)
	return ok && (wanted.Cmp(written) == 0 || wanted.Cmp(new(big.Rat).SetFloat64(float)) == 0)
}
