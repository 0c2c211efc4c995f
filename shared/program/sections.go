package program

import (
	"reflect"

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

func fromSection(into any, key, value *yaml.Node, inFile map[string]int) error {
	if err := setOnce(settingName(key), key, inFile); err != nil {
		return err
	}
	if err := (shapeCheck{}).check(key.Value, value, reflect.TypeOf(into)); err != nil {
		return err
	}
	return value.Decode(into)
}
