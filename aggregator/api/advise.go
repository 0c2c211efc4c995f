package api

import (
	"context"

	"github.com/fleetload/fleetload/shared/program"
)

var adviseOperations []operation

// Advice is the settings and state of sizing advice.
type Advice struct{}

// Sections returns the parts of the settings file that fill it in.
func (*Advice) Sections() program.Sections { return nil }

// OpenAdvice checks the settings, and loads what is stored.
func (*Service) OpenAdvice() error { return nil }

// Advise keeps advice up to date until ctx ends.
func (*Service) Advise(context.Context) {}
