package stackset

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxNamed is how many items of a list a message names.
const maxNamed = 3

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sortedSites[V any](m map[site]V) []site { return slices.SortedFunc(maps.Keys(m), site.compare) }

// union is the items of some lists, sorted, and each only once.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// inSorted is slices.Contains for a sorted list, which may be of thousands of accounts.
func inSorted(list []string, item string) bool {
	_, found := slices.BinarySearch(list, item)
	return found
}

func where[T any](list []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !test(item) })
}

func atMost[T any](list []T, limit int) []T { return list[:min(len(list), limit)] }

func firstFew(names []string) string {
	text := strings.Join(atMost(names, maxNamed), ", ")
	if more := len(names) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func listSites(sites []site) string {
	var names []string
	for _, at := range sites {
		names = append(names, at.String())
	}
	return firstFew(names)
}

func countInstances(n int) string {
	if n == 1 {
		return "1 instance"
	}
	return fmt.Sprint(n, " instances")
}
