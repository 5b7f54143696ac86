// Walking a Go value as encoding/json does.

package runvars

import (
	"iter"
	"reflect"
)

// pointer marks where a walk has been. Decoding may fill a value that already has a cycle, which JSON never has.
type pointer struct {
	address uintptr
	to      reflect.Type
}

// isEncoded tells whether encoding/json looks at a field: it passes over those that are unexported or tagged "-".
func isEncoded(field reflect.StructField) bool {
	return (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-"
}

// leaves gives the strings, numbers and other simple values inside a value, map keys included.
func leaves(value any) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		seen := map[pointer]bool{}
		for pending := []reflect.Value{reflect.ValueOf(value)}; len(pending) > 0; {
			next := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			switch next.Kind() {
			case reflect.Pointer:
				if at := (pointer{next.Pointer(), next.Type()}); !seen[at] {
					seen[at] = true
					pending = append(pending, next.Elem())
				}
			case reflect.Interface:
				pending = append(pending, next.Elem())
			case reflect.Slice, reflect.Array:
				if next.Type().Elem().Kind() != reflect.Uint8 {
					for i := range next.Len() {
						pending = append(pending, next.Index(i))
					}
				}
			case reflect.Map:
				for key, element := range next.Seq2() {
					pending = append(pending, key, element)
				}
			case reflect.Struct:
				for field, content := range next.Fields() {
					if isEncoded(field) {
						pending = append(pending, content)
					}
				}
			default:
				if !yield(next) {
					return
				}
			}
		}
	}
}
