package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"konverge/internal/resource"
)

// completionTime is the longest that a press of Tab may wait for AWS.
const completionTime = 3 * time.Second

func (s *session) completeResources(sc *scope) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		var names []string
		if remote, err := s.connect(ctx); err == nil {
			entries, _ := remote.Records(ctx, sc.home(), "")
			for _, entry := range entries {
				if name := entry.Key.Short(); strings.HasPrefix(strings.ToLower(name), strings.ToLower(typed)) && !slices.Contains(args, name) {
					// Shells keep only what begins with the text as it was typed.
					names = append(names, typed+name[min(len(typed), len(name)):])
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *session) completeNamespaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	var names []string
	if remote, err := s.connect(ctx); err == nil {
		names, _ = remote.Store.Namespaces(ctx)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == resource.AllNamespaces }), cobra.ShellCompDirectiveNoFileComp
}
