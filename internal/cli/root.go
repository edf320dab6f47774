// Package cli is the konverge command, with one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"
)

// Env is all that the command takes from its process.
type Env struct {
	// Args leaves out the program's name.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Dir is the working directory; "" is the process's own.
	Dir    string
	Getenv func(string) string
	// AWS, Now and Sleep stand in for the standard AWS configuration and the
	// clock; nil means the real thing. All waiting goes through Sleep.
	AWS   func(context.Context) (aws.Config, error)
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
}

// abs resolves a path given on the command line.
func (e Env) abs(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(e.Dir, path)
	}
	return filepath.Abs(path)
}

// The exit codes.
const (
	ExitDone     = 0
	ExitFailed   = 1
	ExitChanges  = 2
	ExitWaiting  = 3
	ExitTimedOut = 4
)

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs the command and returns its exit code.
func Main(ctx context.Context, env Env) int {
	if env.Getenv == nil {
		env.Getenv = func(string) string { return "" }
	}
	err := rootCommand(env).ExecuteContext(ctx)
	var code exitCode
	switch {
	case err == nil:
		return ExitDone
	case errors.As(err, &code):
		return int(code)
	}
	fmt.Fprintln(env.Stderr, "konverge:", printableLines(err.Error()))
	return ExitFailed
}

func rootCommand(env Env) *cobra.Command {
	root := &cobra.Command{
		Use:           "konverge",
		Short:         "GitOps for AWS with no cluster",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Given nil, cobra would read the process's arguments.
	root.SetArgs(append([]string{}, env.Args...))
	root.SetIn(env.Stdin)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		validateCommand(env),
		explainCommand(env),
		schemaCommand(env),
	)
	return root
}
