package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"konverge/internal/resource"
)

func schemaCommand(env Env) *cobra.Command {
	var schemas string
	cmd := &cobra.Command{
		Use:   "schema [KIND...]",
		Short: "Print a JSON Schema of manifests, for an editor",
		Long: "Print a JSON Schema that gives an editor completion and checks. It covers every kind unless some are named;\n" +
			"naming them makes it much smaller.",
		Example: "  konverge schema > konverge.schema.json\n  konverge schema SQSQueue CloudFormationStack",
		RunE: func(_ *cobra.Command, names []string) error {
			catalog, err := loadCatalog(env, schemas)
			if err != nil {
				return err
			}
			kinds := make([]string, len(names))
			for i, name := range names {
				if kinds[i], err = findKind(catalog, name); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintf(env.Stdout, "%s\n", resource.Encode(catalog.EditorSchema(kinds)))
			return err
		},
	}
	addSchemasFlag(cmd, &schemas)
	return cmd
}
