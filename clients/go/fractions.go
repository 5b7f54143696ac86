// Turning the fractions in a decoded value into floats.

package runvars

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// isFraction goes by how a number is written, so that 3.0 has the same type as 3.5.
func isFraction(number json.Number) bool {
	return strings.ContainsAny(string(number), ".eE")
}

// fractionsToFloats replaces each fraction that a decoded value has in an interface with the nearest
// float64. encoding/json can only make floats of all numbers there, or of none.
func fractionsToFloats(value reflect.Value, seen map[pointer]bool) error {
	switch value.Kind() {
	case reflect.Interface:
		if !value.CanSet() || value.Type().NumMethod() > 0 {
			return nil
		}
		number, isNumber := value.Interface().(json.Number)
		if !isNumber || !isFraction(number) {
			return fractionsToFloats(value.Elem(), seen)
		}
		nearest, err := number.Float64()
		if err != nil {
			return errors.New("runvars: a number in the value is too large for a float64; use DecodeExact")
		}
		value.Set(reflect.ValueOf(nearest))
	case reflect.Pointer:
		if at := (pointer{value.Pointer(), value.Type()}); !seen[at] {
			seen[at] = true
			return fractionsToFloats(value.Elem(), seen)
		}
	case reflect.Slice, reflect.Array:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return nil
		}
		for i := range value.Len() {
			if err := fractionsToFloats(value.Index(i), seen); err != nil {
				return err
			}
		}
	case reflect.Map:
		if !value.CanInterface() {
			return nil // It is embedded and unexported, so nothing was decoded into it.
		}
		// A map's elements can't be changed in place.
		element := reflect.New(value.Type().Elem()).Elem()
		for entry := value.MapRange(); entry.Next(); {
			element.SetIterValue(entry)
			if err := fractionsToFloats(element, seen); err != nil {
				return err
			}
			value.SetMapIndex(entry.Key(), element)
		}
	case reflect.Struct:
		for field, content := range value.Fields() {
			if !isEncoded(field) {
				continue
			}
			if err := fractionsToFloats(content, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
