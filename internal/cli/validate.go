package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"konverge/internal/cli/render"
	"konverge/internal/resource"
)

func validateCommand(env Env) *cobra.Command {
	var opts CollectOptions
	var output string
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check manifests offline",
		Long: "Check files and folders against the provider schemas, with no call to AWS, and report every problem as\n" +
			"file:line:column: message. The path - is standard input. Exits 1 on an error, and 0 on warnings alone.",
		Example: "  konverge validate .\n  konverge validate -o json --prefix namespaces/team-a queues.yaml",
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New(`give a file or folder to check, as in "konverge validate ."`)
			}
			if output != "text" && output != "json" {
				return fmt.Errorf("-o takes text or json, not %q", output)
			}
			return validate(env, paths, opts, output)
		},
	}
	opts.AddFlags(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	return cmd
}

func validate(env Env, paths []string, opts CollectOptions, output string) error {
	collection, err := Collect(env, paths, opts)
	if err != nil {
		return err
	}
	if output == "json" {
		err = render.JSON(env.Stdout, map[string][]resource.Problem{"problems": append([]resource.Problem{}, collection.Problems...)})
	} else {
		render.Problems(env.Stdout, collection.Problems)
		fmt.Fprintln(env.Stderr, collection.summary())
	}
	if err == nil && !collection.Valid() {
		return exitCode(ExitFailed)
	}
	return err
}

func (c *Collection) summary() string {
	files, resources := 0, 0
	for _, file := range c.Files {
		if !file.Ignored {
			files, resources = files+1, resources+len(file.Documents)
		}
	}
	errorCount := len(resource.Errors(c.Problems))
	verdict := "valid"
	if errorCount > 0 {
		verdict = render.Plural(errorCount, "error")
	}
	if warnings := len(c.Problems) - errorCount; warnings > 0 {
		verdict += ", " + render.Plural(warnings, "warning")
	}
	if files == 0 {
		return "No manifests found."
	}
	return fmt.Sprintf("%s in %s: %s", render.Plural(resources, "resource"), render.Plural(files, "file"), verdict)
}
