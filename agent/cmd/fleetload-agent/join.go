package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

// savedInToken are the settings that join keeps.
var savedInToken = []string{"aggregator", "nats-credentials", "nats-ca"}

func joinCommand() *cobra.Command {
	var s settings
	var unit *packagedUnit
	var typedFlags string
	cmd := &cobra.Command{
		Use:   "join [TOKEN]",
		Short: "Check a token against its aggregator, save it, and start the packaged service",
		Long: "Check a token against its aggregator, save it, and start the packaged service.\n" +
			"Of a token that nodes share, it saves only a form that is bound to this node's name.\n" +
			"Without TOKEN it is read from standard input, where other users cannot see it.",
		Example: "  fleetload-agent join < agent.token\n  fleetload-agent join --nats-credentials agent.creds < agent.token",
		Args:    program.Arguments(0, 1),
		// This comes before the settings file is read, while flags show only what was typed.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			typedFlags = flagsForRun(cmd.Flags())
			unit, err = findPackagedUnit(cmd.Flags())
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error { return s.join(cmd, args, unit, typedFlags) },
	}
	s.addSettings(cmd)
	showOnly(cmd, append([]string{"token-file", "name"}, savedInToken...)...)
	return cmd
}

// join saves a token that works. Unless unit is nil, it does so for that unit, and starts it.
func (s *settings) join(cmd *cobra.Command, args []string, unit *packagedUnit, typedFlags string) error {
	given, err := givenToken(cmd, args)
	if err != nil {
		return err
	}
	t, node, err := s.resolve(given)
	if err != nil {
		return err
	}
	if _, err := courier.Check(cmd.Context(), t, node); err != nil {
		return err
	}
	saved := "the token"
	if t.Shared() && (unit == nil || !unit.inImage) {
		t, saved = t.Bind(node), "a token for this node alone"
		if _, err := courier.Check(cmd.Context(), t, node); err != nil {
			return err
		}
	}

	owner, next := os.Geteuid(), "Start the agent with `fleetload-agent run"+typedFlags+"`."
	if unit != nil {
		owner = unit.uid
	}
	if err := saveToken(s.tokenFile, t, owner); err != nil {
		return fmt.Errorf("save the token: %w; run this as root, or choose another place with --token-file", err)
	}
	if unit != nil {
		if next, err = unit.start(cmd.Context()); err != nil {
			return fmt.Errorf("the token is saved, but %w", err)
		}
	}
	cmd.PrintErrf("Joined as %s, and saved %s in %s. %s\n", node, saved, s.tokenFile, next)
	return nil
}

// flagsForRun returns the typed flags that `run` needs too, as they would be typed again.
func flagsForRun(typed *pflag.FlagSet) (flags string) {
	for _, name := range []string{"config", "token-file", "name"} {
		if f := typed.Lookup(name); f.Changed {
			flags += " --" + name + " " + quoteForShell(f.Value.String())
		}
	}
	return flags
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quoteForShell(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func givenToken(cmd *cobra.Command, args []string) (token.Token, error) {
	if len(args) == 1 && args[0] != "-" {
		return token.Parse(args[0])
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return token.Token{}, errors.New("no token was given: use `fleetload-agent join < FILE` or `fleetload-agent join TOKEN`")
	}
	return token.Read(cmd.InOrStdin())
}

// saveToken replaces the file in one step with one that only its owner can read.
func saveToken(path string, t token.Token, owner int) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // There is nothing more to do about a stray file.
	if err := file.Chown(owner, -1); err != nil {
		return err
	}
	if _, err := file.WriteString(t.Encode() + "\n"); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
