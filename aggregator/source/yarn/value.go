package yarn

import (
	"math"
	"strconv"
	"time"

	"github.com/valyala/fastjson"
)

// value is a part of a reply. It allows for the many ways in which releases of
// Hadoop have written JSON, and the zero value is one that is missing.
type value struct{ json *fastjson.Value }

func (v value) has(key string) bool  { return v.json.Exists(key) }
func (v value) get(key string) value { return value{v.json.Get(key)} }

func (v value) text(key string) string { return v.get(key).String() }

// String returns the text of a string or a number.
func (v value) String() string {
	if v.json != nil && v.json.Type() == fastjson.TypeNumber {
		return v.json.String()
	}
	return string(v.json.GetStringBytes())
}

// number reads a finite number, which may be in quotes.
func (v value) number(key string) (float64, bool) {
	text := v.text(key)
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.Abs(n) > math.MaxInt64 {
		return 0, false
	}
	return n, true
}

// count is a number that is 0 when it is missing, or is the -1 that stands for that.
func (v value) count(key string) float64 {
	n, _ := v.number(key)
	return max(n, 0)
}

func (v value) time(key string) time.Time {
	if ms := v.count(key); ms > 0 {
		return time.UnixMilli(int64(ms)).UTC()
	}
	return time.Time{}
}

// list returns the items under a key: an array, one item alone, or the key repeated.
func (v value) list(key string) (items []value) {
	v.json.GetObject().Visit(func(name []byte, item *fastjson.Value) {
		switch {
		case string(name) != key || item.Type() == fastjson.TypeNull:
		case item.Type() == fastjson.TypeArray:
			for _, one := range item.GetArray() {
				items = append(items, value{one})
			}
		default:
			items = append(items, value{item})
		}
	})
	return items
}
