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
	wrongType     = regexp.MustCompile("cannot unmarshal !!(\\w+)( `.*`)? into .*")
)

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
		err = errors.New(wrongType.ReplaceAllString(cause, "the $1$2 is not the kind of value that belongs there"))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key.Value, err)
	}
	return nil
}
