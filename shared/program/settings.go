package program

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	configFlag   = "config"
	maxFileBytes = 4 << 20
)

// Configurable lets a command take each of its flags from a FLEETLOAD_*
// variable or a key of the YAML file named by --config. A flag beats a
// variable, which beats the file. The file may also hold the sections.
func Configurable(cmd *cobra.Command, sections Sections) {
	file := cmd.Flags().String(configFlag, "", "YAML `FILE` of settings, whose keys are these flags' names")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		var err error
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if err == nil && f.Name != "help" {
				err = FromEnvironment(cmd.Flags(), f.Name)
			}
		})
		if err != nil || *file == "" {
			return err
		}
		inFile := map[string]int{} // The line of each setting so far.
		return eachKey(*file, func(key, value *yaml.Node) error {
			if into, ok := sections[settingName(key)]; ok {
				return fromSection(into, key, value, inFile)
			}
			return fromKey(cmd.Flags(), sections, key, value, inFile)
		})
	}
}

// FromEnvironment sets a flag that was not given from its variable, if that is set.
func FromEnvironment(flags *pflag.FlagSet, name string) error {
	variable := "FLEETLOAD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	value, f := os.Getenv(variable), flags.Lookup(name)
	if value == "" || f.Changed {
		return nil
	}
	values := []string{value}
	if isPairs(f) {
		values = strings.Split(value, ",")
	}
	if err := set(f, values); err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	return nil
}

func eachKey(path string, f func(key, value *yaml.Node) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read settings: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return fmt.Errorf("read settings: %w", err)
	} else if len(data) > maxFileBytes {
		return fmt.Errorf("%s is longer than the limit of %d MiB: check that it is the settings file, and send long lists of nodes or queues with `fleetload import`", path, maxFileBytes>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w; write only `name: value` lines, with plain spaces and no tabs", path, err)
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode && root.Tag != "!!null" {
			return fmt.Errorf("%s:%d: write each setting as `name: value`", path, root.Line)
		}
		for i := 0; i < len(root.Content); i += 2 {
			key, value := root.Content[i], root.Content[i+1]
			if err := f(key, value); err != nil {
				deeper, _ := errors.AsType[mistake](err)
				return fmt.Errorf("%s:%d: %w", path, cmp.Or(deeper.line, key.Line), err)
			}
		}
	}
}

func settingName(key *yaml.Node) string {
	return strings.ReplaceAll(strings.ToLower(key.Value), "_", "-")
}

// setOnce refuses a setting that the file already has.
func setOnce(name string, key *yaml.Node, inFile map[string]int) error {
	if line, again := inFile[name]; again {
		return fmt.Errorf("%s is already set on line %d: remove one of them", name, line)
	}
	inFile[name] = key.Line
	return nil
}

func fromKey(flags *pflag.FlagSet, sections Sections, key, value *yaml.Node, inFile map[string]int) error {
	name := settingName(key)
	f := flags.Lookup(name)
	if f == nil {
		// A flag that is repeated reads better in a file as a plural: labels.
		if f = flags.Lookup(strings.TrimSuffix(name, "s")); f == nil || !isPairs(f) {
			return fmt.Errorf("unknown setting %q: the settings are %s", key.Value, settingNames(flags, sections))
		}
	}
	if err := setOnce(f.Name, key, inFile); err != nil {
		return err
	}
	if f.Changed && !isPairs(f) || value.Tag == "!!null" {
		return nil
	}

	values, err := textOf(value, isPairs(f))
	if err == nil {
		err = set(f, values)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// textOf turns a YAML value into what would be typed after the flag.
func textOf(value *yaml.Node, pairs bool) ([]string, error) {
	if !pairs {
		var text string
		if value.Decode(&text) != nil {
			return nil, errors.New("give one value, not a list or a map")
		}
		return []string{text}, nil
	}
	var list []string
	if value.Decode(&list) == nil {
		return list, nil
	}
	var byKey map[string]string
	if value.Decode(&byKey) != nil {
		return nil, errors.New("give one `key: value` for each key")
	}
	for key, text := range byKey {
		list = append(list, key+"="+text)
	}
	return list, nil
}

func set(f *pflag.Flag, values []string) error {
	for _, value := range values {
		if err := f.Value.Set(value); err != nil {
			return err
		}
	}
	f.Changed = true
	return nil
}

func settingNames(flags *pflag.FlagSet, sections Sections) string {
	names := slices.Collect(maps.Keys(sections))
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" && f.Name != configFlag {
			names = append(names, f.Name)
		}
	})
	slices.Sort(names)
	return strings.Join(names, ", ")
}
