package facts

import "reflect"

var Matches = matches

func Children() []Child { return all().Children }

// Entries are those of every section.
func Entries() (entries []Fact) {
	for _, section := range reflect.ValueOf(*all()).Fields() {
		for i := range section.Len() {
			if entry, ok := section.Index(i).Interface().(interface{ fact() Fact }); ok {
				entries = append(entries, entry.fact())
			}
		}
	}
	return entries
}
