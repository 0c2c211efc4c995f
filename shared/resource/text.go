package resource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxNameBytes is the length of the longest resource name.
const MaxNameBytes = 128

var nameSyntax = regexp.MustCompile(`^[A-Za-z][\w./:-]*$`)

// ParseName checks a resource's name. The five standard ones may be in any case.
func ParseName(text string) (Name, error) {
	for _, standard := range [...]Name{CPU, Memory, GPU, Disk, GPUMemory} {
		if strings.EqualFold(text, string(standard)) {
			return standard, nil
		}
	}
	if len(text) > MaxNameBytes || !nameSyntax.MatchString(text) {
		return "", fmt.Errorf("%.64q is not a resource name: start with a letter, and use up to %d letters, digits and any of .:_-/", text, MaxNameBytes)
	}
	return Name(text), nil
}

// Format writes an amount as an exact decimal in the base unit: bytes, cores or devices.
func (n Name) Format(amount int64) string { return string(n.appendAmount(nil, amount)) }

func (n Name) appendAmount(text []byte, amount int64) []byte {
	whole, part := amount/n.Unit(), amount%n.Unit()
	if whole == 0 && part < 0 {
		text = append(text, '-')
	}
	if text = strconv.AppendInt(text, whole, 10); part == 0 {
		return text
	}
	return bytes.TrimRight(fmt.Appendf(text, ".%03d", max(part, -part)), "0")
}

// The digits are bounded so that no amount is costly to read.
var amountSyntax = regexp.MustCompile(`^([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?) ?([A-Za-z]{0,3})$`)

// Parse reads an amount such as 0.25, 500m, 64Gi or 64 GiB, to the nearest byte or thousandth.
func (n Name) Parse(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if amount, ok := n.parseWhole(text); ok {
		return amount, nil
	}
	if m := amountSyntax.FindStringSubmatch(text); m != nil {
		if scale, ok := n.scale(m[2]); ok {
			exact, _ := new(big.Rat).SetString(m[1])
			amount, err := strconv.ParseInt(exact.Mul(exact, big.NewRat(scale, 1)).FloatString(0), 10, 64)
			if err != nil {
				return 0, fmt.Errorf("%s: %s is too large", n, text)
			}
			return amount, nil
		}
	}
	if n.InBytes() {
		return 0, fmt.Errorf("%s: %.40q is not a size: write bytes, or a size such as 512Mi or 64Gi", n, text)
	}
	return 0, fmt.Errorf("%s: %.40q is not an amount: write one such as 8, 0.25 or 500m", n, text)
}

// parseWhole reads the usual amounts, which need no fractions, without allocating.
func (n Name) parseWhole(text string) (int64, bool) {
	digits := strings.TrimRight(text, "mkKMGTi")
	scale, ok := n.scale(text[len(digits):])
	if !ok || len(digits) > 18 || strings.ContainsAny(digits, ". ") {
		return 0, false
	}
	whole, err := strconv.ParseInt(digits, 10, 64)
	return whole * scale, err == nil && whole*scale/scale == whole
}

// scale returns the amount that a suffix stands for.
func (n Name) scale(suffix string) (int64, bool) {
	if suffix == "m" {
		return 1, !n.InBytes() // Whoever writes 500m of memory does not mean half a byte.
	}
	if n.InBytes() {
		suffix = strings.TrimSuffix(strings.TrimSuffix(suffix, "B"), "b")
	}
	if suffix == "" {
		return n.Unit(), true
	}
	step := int64(1000)
	if suffix[1:] == "i" || suffix[1:] == "I" {
		step = 1024
	} else if len(suffix) > 1 {
		return 0, false
	}
	power, scale := strings.IndexByte("kmgtp", suffix[0]|' ')+1, n.Unit()
	for range power {
		scale *= step
	}
	return scale, power > 0
}

// Put parses a resource's name and amount, and adds the resource to v.
func (v Vector) Put(name, amount string) error {
	n, err := ParseName(strings.TrimSpace(name))
	if err != nil {
		return err
	}
	if _, again := v[n]; again {
		return fmt.Errorf("%s is given twice", n)
	}
	v[n], err = n.Parse(amount)
	return err
}

// ParseVector reads a list such as cpu=8,memory=32Gi,gpu=1.
func ParseVector(text string) (Vector, error) {
	v := Vector{}
	for pair := range strings.SplitSeq(text, ",") {
		name, amount, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%.40q is not NAME=AMOUNT: write resources as cpu=8,memory=32Gi,gpu=1", pair)
		}
		if err := v.Put(name, amount); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// MarshalJSON writes plain numbers in base units.
func (v Vector) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	return JSONObject(v, Name.appendAmount), nil
}

// JSONObject writes a value for each resource, in the order of their names. It spares
// a long report the library's reflection, as no name that ParseName takes needs escaping.
func JSONObject[T any](values map[Name]T, appendValue func(Name, []byte, T) []byte) []byte {
	text := append(make([]byte, 0, 96), '{')
	names := slices.AppendSeq(make([]Name, 0, 8), maps.Keys(values))
	slices.Sort(names)
	for i, name := range names {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendValue(name, append(append(append(text, '"'), name...), `":`...), values[name])
	}
	return append(text, '}')
}

// UnmarshalJSON reads amounts that are numbers, or strings that Parse takes. A null amount is left out.
func (v *Vector) UnmarshalJSON(data []byte) error {
	var amounts map[string]json.RawMessage
	if err := json.Unmarshal(data, &amounts); err != nil {
		return fmt.Errorf(`%.40s is not resources: write them as {"cpu": 8, "memory": "64Gi"}`, data)
	} else if amounts == nil {
		return nil
	}
	*v = make(Vector, len(amounts))
	for name, amount := range amounts {
		if string(amount) == "null" {
			continue
		}
		if err := v.Put(name, string(bytes.Trim(amount, `"`))); err != nil {
			return err
		}
	}
	return nil
}

// UnmarshalYAML is UnmarshalJSON for settings.
func (v *Vector) UnmarshalYAML(decode func(any) error) error {
	var amounts map[string]string
	err := decode(&amounts)
	*v = make(Vector, len(amounts))
	for name, amount := range amounts {
		if err == nil {
			err = v.Put(name, amount)
		}
	}
	return err
}
