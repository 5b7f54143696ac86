package main

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	runvars "runvars.example/client"
)

type object = map[string]any

// native is a decoded value, which an answer has as JSON text.
type native struct{ value any }

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

// plain gives what the client returned as the protocol writes it. The client's fields have the
// protocol's names, in Go's case.
func plain(value any) any {
	switch value := value.(type) {
	case runvars.RawJSON:
		return string(value)
	case runvars.Row:
		return value.Key
	case native:
		text, _ := json.Marshal(value.value) // It came from JSON.
		return string(text)
	case protoreflect.Enum:
		if value.Number() == 0 {
			return nil
		}
		_, name, _ := strings.Cut(string(value.Descriptor().Values().ByNumber(value.Number()).Name()), "_")
		return name
	case *durationpb.Duration:
		return value.AsDuration().Milliseconds()
	case object:
		for field, content := range value {
			value[field] = plain(content)
		}
		return value
	}
	switch reflected := reflect.Indirect(reflect.ValueOf(value)); reflected.Kind() {
	case reflect.Slice:
		elements := make([]any, reflected.Len())
		for i := range elements {
			elements[i] = plain(reflected.Index(i).Interface())
		}
		return elements
	case reflect.Struct:
		fields := object{}
		for field, content := range reflected.Fields() {
			if field.IsExported() {
				fields[nameOf(field)] = plain(content.Interface())
			}
		}
		return fields
	default:
		return value
	}
}

func nameOf(field reflect.StructField) string {
	name := strings.ToLower(wordBoundary.ReplaceAllString(field.Name, "${1}_$2"))
	switch field.Type {
	case reflect.TypeFor[runvars.RawJSON](), reflect.TypeFor[[]runvars.RawJSON]():
		return name + "_json"
	case reflect.TypeFor[*durationpb.Duration]():
		return name + "_ms"
	}
	return name
}
