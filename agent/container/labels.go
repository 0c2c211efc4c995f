package container

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// Labels travel in every snapshot, and images carry pages of them.
const (
	maxLabelBytes = 512 // Of one container.
	maxValueBytes = 128
)

// chooseLabels keeps the labels that a rule could group containers by: as many
// as fit, those given to the container before its image's, and the shortest first.
func chooseLabels(all, ofImage map[string]string) map[string]string {
	size := func(key string) int { return len(key) + len(all[key]) }
	rank := func(key string) int {
		if value, ok := ofImage[key]; ok && value == all[key] {
			return maxLabelBytes + size(key)
		}
		return size(key)
	}
	keys := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })

	chosen, room := map[string]string{}, maxLabelBytes
	for _, key := range keys {
		if isPlain(key, all[key]) && size(key) <= room && len(chosen) < snapshot.MaxLabels {
			chosen[key], room = all[key], room-size(key)
		}
	}
	return chosen
}

var (
	secretKey   = regexp.MustCompile(`(?i)secret|passw|passphrase|credential|(token|key|auth|authorization|pass|pwd)s?($|[^a-z])`)
	secretValue = regexp.MustCompile("[=$\"`\n]| -|://|:.*@")
)

// isPlain is false for a label that is named as a secret, or that may be a command, a
// variable, a password's hash or an address with credentials, all of which tools keep in labels.
func isPlain(key, value string) bool {
	return len(value) <= maxValueBytes && !secretKey.MatchString(key) && !secretValue.MatchString(value)
}
