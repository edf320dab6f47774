package render

import (
	"fmt"
	"slices"
)

const (
	// contextLines is how many unchanged lines are shown on each side of a change.
	contextLines = 2
	// maxDiffCells bounds the search for common lines. Past it, all that differs is shown as removed and added.
	maxDiffCells = 4 << 20
)

// lineDiff shows the lines that differ between two texts, with a few around them.
func lineDiff(depth int, before, after []string) []Line {
	var all []Line
	emit := func(mark Span, text string) { all = append(all, Line{depth, mark, []Span{mark.Style.Of(text)}}) }
	keeps := commonLines(before, after)
	for i, j := 0, 0; i < len(before) || j < len(after); {
		switch {
		case i < len(before) && j < len(after) && before[i] == after[j]:
			emit(Span{}, before[i])
			i, j = i+1, j+1
		case j == len(after) || i < len(before) && keeps(i+1, j) >= keeps(i, j+1):
			emit(removed, before[i])
			i++
		default:
			emit(added, after[j])
			j++
		}
	}
	var shown []Line
	hidden := 0
	fold := func() {
		if hidden > 0 {
			shown, hidden = append(shown, Line{depth, noted, []Span{Faint.Of(fmt.Sprintf("(%s)", Plural(hidden, "unchanged line")))}}), 0
		}
	}
	for i, line := range all {
		near := all[max(i-contextLines, 0):min(i+contextLines+1, len(all))]
		if !slices.ContainsFunc(near, func(l Line) bool { return l.Mark != Span{} }) {
			hidden++
			continue
		}
		fold()
		shown = append(shown, line)
	}
	fold()
	return shown
}

// commonLines gives the length of the longest common subsequence of before[i:] and after[j:].
func commonLines(before, after []string) func(i, j int) int32 {
	width := len(after) + 1
	if (len(before)+1)*width > maxDiffCells {
		return func(int, int) int32 { return 0 }
	}
	lengths := make([]int32, (len(before)+1)*width)
	at := func(i, j int) int32 { return lengths[i*width+j] }
	for i := len(before) - 1; i >= 0; i-- {
		for j := len(after) - 1; j >= 0; j-- {
			if lengths[i*width+j] = max(at(i+1, j), at(i, j+1)); before[i] == after[j] {
				lengths[i*width+j] = at(i+1, j+1) + 1
			}
		}
	}
	return at
}
