// Package snapshot is what an agent measures on its node, and its encoding.
package snapshot
