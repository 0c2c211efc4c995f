package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/gorilla/schema"
)

// usualMaxBytes limits an input that is not data in bulk.
const usualMaxBytes = 64 << 10

var queryDecoder, queryEncoder = func() (*schema.Decoder, *schema.Encoder) {
	decoder, encoder := schema.NewDecoder(), schema.NewEncoder()
	decoder.SetAliasTag("json")
	encoder.SetAliasTag("json")
	return decoder, encoder
}()

// keysOf returns the type of each key of an input.
func keysOf(input reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(input) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys[key] = field.Type
		}
	}
	return keys
}

// decodeQuery reads an input in which a list repeats its key.
func (e endpoint) decodeQuery(query url.Values, in any) error {
	keys := keysOf(e.in)
	for _, key := range slices.Sorted(maps.Keys(query)) {
		switch t, values := keys[key], query[key]; {
		case len(keys) == 0:
			return fmt.Errorf("there is no key %.40q: it takes no input", key)
		case t == nil:
			return fmt.Errorf("there is no key %.40q: choose from %s%s", key, strings.Join(slices.Sorted(maps.Keys(keys)), ", "), e.orRelative(key))
		case len(values) > 1 && t.Kind() != reflect.Slice:
			return fmt.Errorf("%s takes one value, and was given %d", key, len(values))
		case len(values) == 0, t.Kind() == reflect.Pointer && values[0] == "": // It is left out, which is not zero.
		case queryDecoder.Decode(in, url.Values{key: values}) != nil:
			return fmt.Errorf("%s: %.40q is not %s", key, strings.Join(values, ","), nounOf(t))
		}
	}
	return nil
}

// orRelative points to an operation beneath this one that has a key, if there is one.
func (e endpoint) orRelative(key string) string {
	for _, other := range endpoints() {
		if strings.HasPrefix(other.name, e.name+"/") && keysOf(other.in)[key] != nil {
			return ", or call " + other.name
		}
	}
	return ""
}

// nounOf names a type that not every text is a value of.
func nounOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return nounOf(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

// decodeJSON reads an input, which may be empty. Unless it is data in bulk it means what the same
// query would, so that one value does for a list, a number for text, and an object for KEY=VALUE pairs.
func (e endpoint) decodeJSON(body io.Reader, in any) error {
	if e.bulkBytes > 0 {
		return readJSON(body, e.bulkBytes, in)
	}
	var given any
	if err := readJSON(body, usualMaxBytes, &given); err != nil || given == nil {
		return err
	}
	input, ok := given.(object)
	if !ok {
		return errors.New(`the request is not a JSON object, such as {"node": "n1"}`)
	}
	query, keys := url.Values{}, keysOf(e.in)
	for key, value := range input {
		texts, ok := textsOf(value)
		if !ok {
			return fmt.Errorf("%.40s: a list or an object may hold only text, numbers, true and false", key)
		}
		if _, pairs := value.(object); pairs && keys[key] == reflect.TypeFor[string]() {
			texts = []string{strings.Join(texts, ",")}
		}
		query[key] = texts
	}
	return e.decodeQuery(query, in)
}

// textsOf returns a JSON value as a query would have it.
func textsOf(value any) (texts []string, ok bool) {
	ok = true
	add := func(prefix string, item any) {
		switch item.(type) {
		case nil:
		case string, json.Number, bool:
			texts = append(texts, prefix+fmt.Sprint(item))
		default:
			ok = false
		}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			add("", item)
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			add(key+"=", value[key])
		}
	default:
		add("", value)
	}
	return texts, ok
}

func readJSON(body io.Reader, maxBytes int64, into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, io.NopCloser(body), maxBytes))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(into)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return fmt.Errorf("the request is longer than the limit of %d bytes", maxBytes)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil && decoder.More():
		return errors.New("the request holds more than one JSON value: send several records as an array")
	default:
		return err
	}
}
