// Package wire is the compact encoding of the ledger's hot tables. One function
// describes a type for both directions, so its writer and reader cannot disagree.
//
// Equal values give equal bytes. Damaged input gives an error, and never an
// allocation much larger than itself.
package wire

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrDamaged is the error of any input that was not written by the function that reads it.
var ErrDamaged = errors.New("the data is damaged")

// Codec writes the values it is pointed at, or reads into them. Strings that it reads share its input's memory.
type Codec struct {
	out     []byte
	in      string
	at      int // How much of in has been read. Reslicing would cost a write barrier each time.
	reading bool
	damaged bool
}

// Append writes a value after data.
func Append[T any](data []byte, v *T, format func(*Codec, *T)) []byte {
	c := Codec{out: data}
	format(&c, v)
	return c.out
}

// Decode reads a value that is all of data.
func Decode[T any](data string, v *T, format func(*Codec, *T)) error {
	c := Read(data)
	format(c, v)
	c.Require(c.Rest() == "")
	return c.Err()
}

// Read returns a codec that reads a series of values.
func Read(data string) *Codec { return &Codec{in: data, reading: true} }

// Reading tells the directions apart.
func (c *Codec) Reading() bool { return c.reading }

// Rest returns what has not been read.
func (c *Codec) Rest() string { return c.in[c.at:] }

// Require marks the input as damaged unless a condition holds, which it returns.
func (c *Codec) Require(condition bool) bool {
	if !condition {
		c.at, c.damaged = len(c.in), true
	}
	return condition
}

// Err reports whether everything so far was sound.
func (c *Codec) Err() error {
	if c.damaged {
		return ErrDamaged
	}
	return nil
}

func (c *Codec) uvarint() (v uint64) {
	rest := c.Rest()
	for i := range min(len(rest), binary.MaxVarintLen64) {
		if v |= uint64(rest[i]&0x7f) << (7 * i); rest[i] < 0x80 {
			c.at += i + 1
			return v
		}
	}
	c.Require(false)
	return 0
}

// Uint is for a number that is seldom negative.
func Uint[N ~int | ~int64 | ~uint8 | ~uint16 | ~uint64](c *Codec, n *N) {
	if c.reading {
		*n = N(c.uvarint())
	} else {
		c.out = binary.AppendUvarint(c.out, uint64(*n))
	}
}

// Ints is Uint for several numbers.
func (c *Codec) Ints(numbers ...*int64) {
	for _, n := range numbers {
		Uint(c, n)
	}
}

// Since is for a number that is near another.
func (c *Codec) Since(base int64, n *int64) {
	if c.reading {
		zigzag := c.uvarint()
		*n = base + (int64(zigzag>>1) ^ -int64(zigzag&1))
	} else {
		c.out = binary.AppendVarint(c.out, *n-base)
	}
}

// Bool takes one byte.
func (c *Codec) Bool(b *bool) {
	switch {
	case c.reading:
		*b = c.uvarint() != 0
	case *b:
		c.out = append(c.out, 1)
	default:
		c.out = append(c.out, 0)
	}
}

// length is for the count of things that each take a byte or more.
func (c *Codec) length(n int) int {
	if Uint(c, &n); c.reading && !c.Require(0 <= n && n <= len(c.Rest())) {
		return 0
	}
	return n
}

// String is a length and bytes.
func String[S ~string](c *Codec, s *S) {
	if n := c.length(len(*s)); c.reading {
		*s = S(c.Rest()[:n])
		c.at += n
	} else {
		c.out = append(c.out, *s...)
	}
}

// Strings is String for several.
func (c *Codec) Strings(texts ...*string) {
	for _, s := range texts {
		String(c, s)
	}
}

// Slice is a length and elements. Reading reuses the slice's memory, so format must set all of an element.
func Slice[T any](c *Codec, elements *[]T, format func(*Codec, *T)) {
	n := c.length(len(*elements))
	if c.reading {
		*elements = (*elements)[:0]
	}
	for i := 0; i < n && !c.damaged; i++ {
		if c.reading {
			*elements = slices.Grow(*elements, min(n-i, 64))[:i+1]
		}
		format(c, &(*elements)[i])
	}
}

// Map is a length and pairs in order of key. An empty map is read as nil.
func Map[M ~map[K]V, K ~string, V any](c *Codec, m *M, format func(*Codec, *V)) {
	n := c.length(len(*m))
	if c.reading {
		*m = nil
	}
	if n == 0 {
		return
	}
	var value V
	if !c.reading {
		keys := make([]K, 0, 8) // On the stack, for the usual few.
		for key := range *m {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for i, key := range keys {
			value = (*m)[key]
			String(c, &keys[i])
			format(c, &value)
		}
		return
	}
	for *m = (M{}); n > 0 && !c.damaged; n-- {
		var key K
		var zero V
		value = zero
		String(c, &key)
		format(c, &value)
		(*m)[key] = value
	}
}
