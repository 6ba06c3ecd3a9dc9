// Weft plans and applies Terraform from merge requests, on a fleet of workers.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/terraweft/weft/internal/config"
	"github.com/terraweft/weft/worker"
)

// Exit codes besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// failure is an error that is not a mistake in how weft was called.
type failure struct{ error }

func main() {
	worker.Launch()
	command, err := newRoot().ExecuteContextC(context.Background())
	if err != nil {
		os.Exit(report(os.Stderr, command.CommandPath(), err))
	}
}

func report(w io.Writer, command string, err error) (exitCode int) {
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		fmt.Fprintf(w, "%s cannot start:\n", command)
		for _, mistake := range mistakes {
			fmt.Fprintf(w, "  %s\n", mistake)
		}
	} else {
		fmt.Fprintf(w, "%s: %v\n", command, err)
	}
	if _, ok := errors.AsType[failure](err); ok {
		return exitFailure
	}
	fmt.Fprintf(w, "See %s --help.\n", command)
	return exitUsage
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "weft",
		Short:         "Weft plans and applies Terraform from merge requests, on a fleet of workers.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("weft {{.Version}}\n")
	root.AddCommand(
		newServeCommand(config.Server, "Run a dispatcher and a worker in one process, with NATS embedded"),
		newServeCommand(config.Dispatcher, "Take webhooks, queue jobs and report to merge requests"),
		newServeCommand(config.Worker, "Run a pool's jobs"),
		newProjectsCommand(),
		newConfigCommand(),
		newPolicyCommand(),
		newVersionCommand(),
	)
	return root
}

func newServeCommand(role config.Role, summary string) *cobra.Command {
	command := &cobra.Command{
		Use:   role.String(),
		Short: summary,
		Long: summary + ".\n\nEach flag can also be a variable, such as WEFT_DATA_DIR or ATLANTIS_DATA_DIR, or a key\n" +
			"in the --config file. The first of these that is set counts.",
		// Cobra would stop at the first mistake; config.Load reports them all.
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			settings, notices, err := config.Load(role, args, os.Environ())
			if errors.Is(err, config.ErrHelp) {
				return command.Help()
			} else if err != nil {
				// A misspelt variable often explains a missing setting.
				for _, notice := range notices {
					command.PrintErrln("Warning:", notice)
				}
				return err
			}
			return serve(command.Context(), settings, notices)
		},
	}
	command.Flags().SortFlags = false
	command.Flags().AddFlagSet(config.Flags(role))
	return command
}
