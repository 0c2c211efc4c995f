package program

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Sections are the settings that are too deep to be flags. Each top-level key
// of the file is decoded into its pointer, and an unknown key within is refused.
type Sections map[string]any

// Read fills in the sections from a file, and ignores its other settings.
func (s Sections) Read(path string) error {
	inFile := map[string]int{}
	return eachKey(path, func(key, value *yaml.Node) error {
		if into, ok := s[settingName(key)]; ok {
			return fromSection(into, key, value, inFile)
		}
		return nil
	})
}

// The library counts lines from the section's start, and names Go types.
var (
	lineInSection = regexp.MustCompile(`^line \d+: `)
	unknownField  = regexp.MustCompile(`field (.*) not found in type .*`)
	wrongType     = regexp.MustCompile("cannot unmarshal !!(\\w+)( `.*`)? into (.*)")
)

var yamlKinds = map[string]string{"str": "text", "map": "keys", "seq": "list", "int": "number", "float": "number", "bool": "word", "timestamp": "date"}

// wanted describes a Go type to someone who writes YAML.
func wanted(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return "a list, such as [a, b]"
	case strings.HasPrefix(goType, "int") || strings.HasPrefix(goType, "float"):
		return "a plain number, such as 1 or 1.5"
	case goType == "string":
		return "one value"
	case goType == "bool":
		return "true or false"
	default:
		return "keys and values, such as {name: a}"
	}
}

func fromSection(into any, key, value *yaml.Node, inFile map[string]int) error {
	if err := setOnce(settingName(key), key, inFile); err != nil {
		return err
	}
	// Only a Decoder can refuse unknown keys, and it reads only text.
	text, err := yaml.Marshal(value)
	if err == nil {
		decoder := yaml.NewDecoder(strings.NewReader(string(text)))
		decoder.KnownFields(true)
		err = decoder.Decode(into)
	}
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		cause := lineInSection.ReplaceAllString(mismatch.Errors[0], "")
		cause = unknownField.ReplaceAllString(cause, `unknown key "$1"`)
		if m := wrongType.FindStringSubmatch(cause); m != nil {
			cause = fmt.Sprintf("in place of the %s%s, write %s", yamlKinds[m[1]], m[2], wanted(m[3]))
		}
		err = errors.New(cause)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key.Value, err)
	}
	return nil
}
