package tomlfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// lines maps a path of keys and array indexes to the line that first names it.
type lines map[string]int

const separator = "\x00"

func join(path, key string) string { return path + separator + key }

// find returns the line of the path, or of its nearest parent in the file.
func (l lines) find(path string) int {
	for path != "" {
		if line, ok := l[path]; ok {
			return line
		}
		path = path[:strings.LastIndex(path, separator)]
	}
	return 1
}

type indexer struct {
	lines  lines
	starts []int          // the offset of each line
	arrays map[string]int // how many tables each array has so far
}

// indexLines indexes text that is known to be valid TOML. The decoder gives
// positions only for its own errors, so this walks the syntax tree.
func indexLines(text string) lines {
	x := indexer{lines: lines{}, arrays: map[string]int{}}
	offset := 0
	for line := range strings.Lines(text) {
		x.starts = append(x.starts, offset)
		offset += len(line)
	}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	table := ""
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			x.value(x.key(table, node), node.Value())
		} else {
			table = x.key("", node)
		}
	}
	return x.lines
}

// key notes each part of the node's dotted key and returns the whole path.
func (x indexer) key(path string, node *unstable.Node) string {
	for parts := node.Key(); parts.Next(); {
		path = join(path, string(parts.Node().Data))
		x.note(path, parts.Node())
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			x.arrays[path]++
		}
		if n := x.arrays[path]; n > 0 {
			path = join(path, strconv.Itoa(n-1))
			x.note(path, parts.Node())
		}
	}
	return path
}

func (x indexer) value(path string, node *unstable.Node) {
	for i, children := 0, node.Children(); children.Next(); i++ {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			x.value(x.key(path, child), child.Value())
		case unstable.InlineTable:
			item := join(path, strconv.Itoa(i))
			x.note(item, child)
			x.value(item, child)
		}
	}
}

func (x indexer) note(path string, node *unstable.Node) {
	if _, seen := x.lines[path]; !seen {
		x.lines[path], _ = slices.BinarySearch(x.starts, int(node.Raw.Offset)+1)
	}
}
