package report

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"ainarres/substrate"
)

const ellipsis = "…"

// cellsOf is how many terminal cells a character takes.
func cellsOf(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case r == 0xfe0f:
		return 1 // it widens the symbol before it into an emoji
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func measure(text string) (cells int) {
	for _, r := range text {
		cells += cellsOf(r)
	}
	return cells
}

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// fitting is the length in bytes of the longest start of text that fits in room.
func fitting(text string, room int) int {
	for i, r := range text {
		if room -= cellsOf(r); room < 0 {
			return i
		}
	}
	return len(text)
}

// cut shortens text to room cells, and shows that it did. No room means no limit.
func cut(text string, room int) string {
	if room <= 0 || fitting(text, room) == len(text) {
		return text
	}
	return text[:fitting(text, room-1)] + ellipsis
}

// wrap breaks one line into lines of room cells, at spaces where it can. With a
// limit on their number, the last is cut.
func wrap(text string, room, limit int) (lines []string) {
	for room > 0 && len(lines)+1 != limit {
		end := fitting(text, max(room, 2)) // a wide character must fit
		if end == len(text) {
			return append(lines, text)
		}
		if space := strings.LastIndexByte(text[:end+1], ' '); space > 0 {
			end = space
		}
		lines = append(lines, text[:end])
		if text = strings.TrimLeft(text[end:], " "); text == "" {
			return lines
		}
	}
	return append(lines, cut(text, room))
}

// gist is the start of a long text, on one line, for views that list many.
func gist(text string) string {
	const length = 300
	return strings.Join(strings.Fields(substrate.Clip(strings.TrimSpace(text), length)), " ")
}
