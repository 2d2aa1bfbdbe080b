// Package plant builds programs on a copy of the machine that has known bugs, to show
// that the checkers can fail. The shipping source only marks each place with a comment
// such as "bug:no-stop-margin", so the code there may be reworded freely.
package plant

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

// Variable names the bug that is switched on in a built program.
const Variable = "LEASEHOLD_BUG"

// Checker is a set of the checkers that must find a bug.
type Checker uint8

// The checkers.
const (
	Explore Checker = 1 << iota
	Exhaustive
	ExploreShards
)

// Bug is a change to each line that is marked with its name.
type Bug struct {
	Name string
	// value replaces the line's condition or result, unless it is one of the two below.
	value   string
	FoundBy Checker
}

const (
	skipStatement  = "<skip>"
	firstParameter = "<first parameter>"
	both           = Explore | Exhaustive
)

// Bugs has one entry for each mark.
var Bugs = []Bug{
	{"count-from-the-reply", firstParameter, both},
	{"any-sight-confirms-the-newest", "true", both},
	{"revive-a-lapsed-term", "false", Exhaustive},
	{"no-stop-margin", skipStatement, both},
	{"confirm-on-one-store", "true", both},
	{"claim-under-the-work", "false", Exhaustive},
	{"release-under-the-work", "false", Exhaustive},
	{"any-holder-is-us", "true", Exhaustive},
	{"token-from-the-clock", skipStatement, both},
	{"wait-own-duration", skipStatement, both},
	{"renewal-leaves-the-wait-running", skipStatement, both},
	{"wait-while-vouched-for", "false", both},
	{"proof-of-another-holder", "true", Exhaustive},
	{"living-is-dead", "true", Explore},
	{"overlook-restore", "false", Explore},
	{"missing-record-is-new", skipStatement, both},
	{"any-history-vouches", "false", both},
	{"work-while-distrusted", "false", both},
	{"release-while-distrusted", "0", both},
	{"window-of-the-maximum", skipStatement, both},
	{"late-write-shortens-the-lease", "false", Exhaustive},
	{"shrink-under-the-deadline", "false", Exhaustive},
	{"overlook-a-missed-stretch", skipStatement, both},
	{"unbroken-by-others", skipStatement, both},
	{"rely-on-a-silent-watch", "1<<63 - 1", Explore},
	{"yield-to-any-request", "r != nil", Explore},
	{"equals-outrank", "m.card.Priority >= seen.Card.Priority", Explore},
	{"priority-never-asks", `""`, Explore},
	{"ineligible-keeps-its-claim", "false", Explore},

	{"overlook-a-restored-table", "false", ExploreShards},
	{"replace-the-table-without-a-wait", skipStatement, ExploreShards},
	{"table-token-from-the-clock", skipStatement, ExploreShards},
	{"evict-without-the-seat", "false", ExploreShards},
	{"evict-a-stranger-at-once", "true", ExploreShards},
	{"shards-belong-to-the-number", "false", ExploreShards},
	{"shards-outlast-the-seat", "never", ExploreShards},
	{"shards-outlast-the-table", skipStatement, ExploreShards},
	{"begin-under-a-used-token", "true", ExploreShards},
	{"give-away-under-the-work", "false", ExploreShards},
	{"change-the-count-under-the-work", "true", ExploreShards},
	{"keep-the-surplus", "nil", ExploreShards},
	{"found-without-the-claim", "true", ExploreShards},
}

// Build runs "go", with args and an overlay that has every bug, and returns the program.
func Build(t *testing.T, args ...string) string {
	dir := t.TempDir()
	overlay := map[string]string{}
	replace := func(path, source string) {
		overlay[path] = cmp.Or(overlay[path], filepath.Join(dir, fmt.Sprint(len(overlay), ".go")))
		require.NoError(t, os.WriteFile(overlay[path], []byte(source), 0o600))
	}
	planted := map[string]bool{}
	require.NoError(t, filepath.WalkDir(filepath.Join(testenv.Root(), "internal", "machine"), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			if source, pkg := mutate(t, path, planted); pkg != "" {
				replace(path, source)
				replace(filepath.Join(filepath.Dir(path), "planted.go"), fmt.Sprintf(helpers, pkg, Variable))
			}
		}
		return err
	}))
	require.Len(t, planted, len(Bugs), "a bug has lost its mark; these have one: %v", planted)

	data, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	list, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "planted.exe")
	require.NoError(t, os.WriteFile(list, data, 0o600))
	args = slices.Insert(args, 1, "-buildvcs=false", "-overlay", list, "-o", program)
	output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

const helpers = `package %s
import "os"
var planted = os.Getenv(%q)
func plantedValue[T any](bug string, right, wrong T) T {
	if planted == bug {
		return wrong
	}
	return right
}
`

var mark = regexp.MustCompile(`^// bug:([a-z-]+)$`)

// mutate returns the file's source with its bugs, and its package if it has any.
func mutate(t *testing.T, path string, planted map[string]bool) (source, pkg string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, data, parser.ParseComments)
	require.NoError(t, err)
	source = string(data)
	for _, comment := range slices.Backward(file.Comments) {
		match := mark.FindStringSubmatch(comment.List[0].Text)
		if match == nil {
			continue
		}
		i := slices.IndexFunc(Bugs, func(b Bug) bool { return b.Name == match[1] })
		require.GreaterOrEqual(t, i, 0, "%s marks the unknown bug %s", path, match[1])
		bug := Bugs[i]
		function, statement := locate(files, file, comment)
		node, format := ast.Node(statement), `if planted != %q { %s }`
		if bug.value != skipStatement {
			if bug.value == firstParameter {
				bug.value = function.Type.Params.List[0].Names[0].Name
			}
			node, format = valueOf(statement), `plantedValue(%q, %s, `+bug.value+`)`
		}
		require.NotNil(t, node, "%s: the mark of %s is on a line that has nothing to change", path, bug.Name)
		from, to := files.Position(node.Pos()).Offset, files.Position(node.End()).Offset
		source = source[:from] + fmt.Sprintf(format, bug.Name, source[from:to]) + source[to:]
		planted[bug.Name], pkg = true, file.Name.Name
	}
	return source, pkg
}

// locate finds the first statement on the comment's line.
func locate(files *token.FileSet, file *ast.File, comment ast.Node) (function *ast.FuncDecl, statement ast.Stmt) {
	for node := range ast.Preorder(file) {
		if f, ok := node.(*ast.FuncDecl); ok {
			function = f
		} else if s, ok := node.(ast.Stmt); ok && files.Position(s.Pos()).Line == files.Position(comment.Pos()).Line {
			return function, s
		}
	}
	return nil, nil
}

func valueOf(statement ast.Stmt) ast.Node {
	switch s := statement.(type) {
	case *ast.IfStmt:
		return s.Cond
	case *ast.CaseClause:
		return s.List[0]
	case *ast.ReturnStmt:
		return s.Results[0]
	case *ast.AssignStmt:
		return s.Rhs[0]
	}
	return nil
}
