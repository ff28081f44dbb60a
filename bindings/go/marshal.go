package gpualloc

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
)

// marshalObjects turns an object, or any nesting of slices of them, into JSON. With asLists, a slice of one typed kind
// becomes a typed list, which speaks for its own kind alone, even when it is empty.
func marshalObjects(value any, asLists bool) ([]byte, error) {
	if raw, ok := rawJSON(value); ok {
		return raw, nil
	}
	return marshalValue(reflect.ValueOf(value), asLists)
}

func rawJSON(value any) ([]byte, bool) {
	switch raw := value.(type) {
	case []byte:
		return raw, true
	case json.RawMessage:
		return raw, true
	case string:
		return []byte(raw), true
	}
	return nil, false
}

func marshalValue(value reflect.Value, asLists bool) ([]byte, error) {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if !value.IsValid() {
		return []byte("null"), nil
	}
	if raw, ok := rawJSON(value.Interface()); ok {
		return json.Marshal(json.RawMessage(raw)) // It goes into other JSON, so it must be one whole value.
	}
	switch _, custom := value.Interface().(json.Marshaler); {
	case value.Kind() == reflect.Slice && !custom:
		return marshalSlice(value, asLists)
	case value.Kind() == reflect.Struct: // Unstructured marshals itself only through a pointer.
		pointer := reflect.New(value.Type())
		pointer.Elem().Set(value)
		value = pointer
	}
	data, err := json.Marshal(value.Interface())
	kind := kindOf(value.Type())
	if err != nil || kind == "" || data[0] != '{' || bytes.HasPrefix(data, []byte(`{"kind":`)) ||
		value.Elem().FieldByName("TypeMeta").FieldByName("Kind").String() != "" {
		return data, err
	}
	head := `{"kind":"` + kind + `",`
	if string(data) == "{}" {
		head = head[:len(head)-1]
	}
	return slices.Concat([]byte(head), data[1:]), nil
}

func marshalSlice(slice reflect.Value, asLists bool) ([]byte, error) {
	open, end := "[", "]"
	if kind := kindOf(slice.Type().Elem()); asLists && kind != "" && !isList(slice.Type().Elem()) {
		open, end = `{"kind":"`+kind+`List","items":[`, "]}"
	}
	data := []byte(open)
	for at := range slice.Len() {
		item, err := marshalValue(slice.Index(at), asLists)
		if err != nil {
			return nil, err
		}
		if at > 0 {
			data = append(data, ',')
		}
		data = append(data, item...)
	}
	return append(data, end...), nil
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// kindOf is the name of the struct that declares a TypeMeta, as in a runtime.Scheme; else empty.
func kindOf(t reflect.Type) string {
	if t = pointee(t); t.Kind() != reflect.Struct {
		return ""
	}
	meta, ok := t.FieldByName("TypeMeta")
	if !ok || meta.Type.Kind() != reflect.Struct {
		return ""
	}
	for _, step := range meta.Index[:len(meta.Index)-1] {
		if t = t.Field(step).Type; t.Kind() != reflect.Struct {
			return ""
		}
	}
	return t.Name()
}

func isList(t reflect.Type) bool {
	_, ok := pointee(t).FieldByName("Items")
	return ok
}

func marshalEvent(event Event) ([]byte, error) {
	object := reflect.ValueOf(event.Object)
	if inner := reflect.Indirect(object); inner.Kind() == reflect.Struct && inner.Type().Name() == "DeletedFinalStateUnknown" {
		object = inner.FieldByName("Obj")
	}
	data, err := marshalValue(object, false)
	kind, _ := json.Marshal(event.Type)
	return slices.Concat([]byte(`{"type":`), kind, []byte(`,"object":`), data, []byte("}")), err
}

// objects puts a caller's objects into options.
type objects struct{ value any }

// MarshalJSON marshals them as it would an argument.
func (o objects) MarshalJSON() ([]byte, error) { return marshalObjects(o.value, false) }

func orZero[T any](options *T) T {
	if options == nil {
		return *new(T)
	}
	return *options
}
