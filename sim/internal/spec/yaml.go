package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/leasehold/leasehold/internal/percent"
)

// lineError is a fault in a scenario file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return e.err.Error() }

// atLine keeps a line that is already known, which is the more exact one.
func atLine(line int, err error) error {
	if _, known := errors.AsType[*lineError](err); known || err == nil || line == 0 {
		return err
	}
	return &lineError{line, err}
}

// Read parses and checks a scenario. Errors start with file and the line.
func Read(file string, r io.Reader) (*Scenario, error) {
	s, err := read(r)
	if located, ok := errors.AsType[*lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", file, located.line, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return s, nil
}

func read(r io.Reader) (*Scenario, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("the file is over the limit of %d KiB; use replicas and every instead of long lists", MaxFileSize>>10)
	}
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	s := &Scenario{Seed: 1, Latency: Healthy}
	if err := readMapping(root, s.fields(), "duration", "pods"); err != nil {
		return nil, err
	}
	return s, atLine(root.Line, s.Settle())
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; a scenario needs at least duration and pods")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, notYAML(err)
		case isEmpty(document.Content[0]):
		case root != nil:
			return nil, atLine(document.Line, errors.New("a second document starts here; keep one scenario in each file"))
		default:
			root = document.Content[0]
		}
	}
}

func notYAML(err error) error {
	parts := syntaxError.FindStringSubmatch(err.Error())
	if parts == nil || strings.Contains(parts[2], "UTF") {
		return fmt.Errorf("%w; save the file as UTF-8", err)
	}
	line, _ := strconv.Atoi(parts[1])
	return atLine(line, fmt.Errorf("not YAML: %s; look for tabs, no-break spaces, code fences and unquoted text with a colon", parts[2]))
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && (node.ShortTag() == "!!null" || strings.TrimSpace(node.Value) == "")
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func readMapping(node *yaml.Node, fields []field, required ...string) error {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	if node.Kind != yaml.MappingNode {
		return atLine(node.Line, fmt.Errorf("expected pairs of key: value, with keys from: %s", strings.Join(keys, ", ")))
	}
	var seen, given []string
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolved(pair[1])
		i := slices.Index(keys, key.Value)
		switch {
		case i < 0:
			return atLine(key.Line, Unknown("key", key.Value, keys))
		case slices.Contains(seen, key.Value):
			return atLine(key.Line, fmt.Errorf("%s is given twice; remove one", key.Value))
		}
		seen = append(seen, key.Value)
		if isEmpty(value) {
			continue
		}
		given = append(given, key.Value)
		if err := fields[i].read(value); err != nil {
			if _, located := errors.AsType[*lineError](err); !located && !strings.HasPrefix(err.Error(), key.Value+" ") {
				err = fmt.Errorf("%s: %w", key.Value, err)
			}
			return atLine(key.Line, err)
		}
	}
	for _, key := range required {
		if !slices.Contains(given, key) {
			return atLine(node.Line, fmt.Errorf("%s is missing; add it, as in %q", key, key+": "+examples[key]))
		}
	}
	return nil
}

var examples = map[string]string{
	"duration": "3m", "pods": "[{replicas: 3, release: leasehold:leases}]", "release": "leasehold:leases", "to": "leasehold:leases",
	"do": "crash", "for": "20s", "by": "10s", "latency": "2s", "p50": "5ms", "p99": "25ms", "rate": "5%", "verbs": "[watch]",
}

func writeMapping(fields []field, style yaml.Style) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode, Style: style}
	for _, f := range fields {
		if value := f.write(); value != nil {
			node.Content = append(node.Content, word(f.key), value)
		}
	}
	return node
}

func list[T any](key string, target *[]T, limit int, read func(*T, *yaml.Node) error, write func(*T) *yaml.Node) field {
	return field{
		key: key,
		read: func(node *yaml.Node) error {
			switch {
			case node.Kind != yaml.SequenceNode:
				return errors.New(`expected a list; start each entry with "- "`)
			case len(node.Content) > limit:
				return fmt.Errorf("%d entries are over the limit of %d; use replicas and every instead", len(node.Content), limit)
			}
			*target = make([]T, len(node.Content))
			for i, item := range node.Content {
				if err := read(&(*target)[i], resolved(item)); err != nil {
					return atLine(item.Line, err)
				}
			}
			return nil
		},
		write: func() *yaml.Node {
			if len(*target) == 0 {
				return nil
			}
			node := &yaml.Node{Kind: yaml.SequenceNode}
			for i := range *target {
				node.Content = append(node.Content, write(&(*target)[i]))
			}
			return node
		},
	}
}

func (s *Scenario) fields() []field {
	seed := scalar("seed", &s.Seed, parseSeed, nil)
	seed.write = func() *yaml.Node { return word(strconv.FormatUint(s.Seed, 10)) }
	return []field{
		scalar("about", &s.About, parseProse, verbatim),
		duration("duration", &s.Duration),
		seed,
		latency("latency", &s.Latency, Healthy),
		list("pods", &s.Groups, MaxCandidates, (*Group).read, func(g *Group) *yaml.Node { return writeMapping(g.fields(), 0) }),
		list("events", &s.Events, MaxEvents, (*Event).read, func(e *Event) *yaml.Node { return writeMapping(e.fields(), yaml.FlowStyle) }),
	}
}

func (g *Group) read(node *yaml.Node) error {
	*g = Group{Name: "app", Replicas: 1, line: node.Line}
	return readMapping(node, g.fields(), "release")
}

func (g *Group) fields() []field {
	parseKind := func(text string) (bool, error) {
		i, err := oneOf("kind", text, []string{"deployment", "statefulset"})
		return i == 1, err
	}
	return []field{
		name("name", &g.Name),
		scalar("replicas", &g.Replicas, parseReplicas, strconv.Itoa),
		release("release", &g.Release),
		scalar("kind", &g.Stateful, parseKind, func(bool) string { return "statefulset" }),
		name("job", &g.Job),
		name("identity", &g.Identity),
		boolean("same-host", &g.SameHost),
		duration("start", &g.Start),
		duration("drain", &g.Drain),
		duration("grace", &g.Grace),
		scalar("priority", &g.Priority, parsePriority, strconv.Itoa),
		boolean("no-requests", &g.NoRequests),
		duration("request-timeout", &g.RequestTimeout),
		boolean("release-on-cancel", &g.ReleaseOnCancel),
	}
}

// read looks for the action first, because it decides which other keys there are.
func (e *Event) read(node *yaml.Node) error {
	*e = Event{line: node.Line}
	if node.Kind != yaml.MappingNode {
		return errors.New("expected an event, such as {at: 30s, do: crash, who: leader}")
	}
	head := &yaml.Node{Kind: yaml.MappingNode, Line: node.Line}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == "do" {
			head.Content = pair
		}
	}
	if err := readMapping(head, e.fields(), "do"); err != nil {
		return err
	}
	return readMapping(node, e.fields(), strings.Fields(actions[e.Do].needs)...)
}

func (e *Event) fields() []field {
	names := make([]string, len(actions))
	for i := range actions {
		names[i] = actions[i].name
	}
	do := scalar("do", &e.Do, func(text string) (Action, error) {
		i, err := oneOf("action", text, names)
		return Action(i), err
	}, nil)
	do.write = func() *yaml.Node { return word(e.Do.String()) }
	parseBy := parseDuration
	if e.Do == ClockStep {
		parseBy = parseSigned
	}
	all := []field{
		duration("at", &e.At),
		do,
		release("to", &e.To),
		scalar("who", &e.Who, parseProse, verbatim),
		scalar("lock", &e.Lock, parseLock, formatLock),
		scalar("record", &e.Part, parsePart, Part.String),
		verbs("verbs", &e.Verbs),
		scalar("share", &e.Share, parseEventShare, percent.Format),
		latency("latency", &e.Latency, Latency{}),
		choice("side", &e.Side, "both", "requests", "replies"),
		scalar("by", &e.By, parseBy, FormatDuration),
		duration("retry-after", &e.By),
		duration("step", &e.By),
		scalar("rate", &e.Rate, parseRate, percent.Format),
		scalar("for", &e.For, parsePositive, FormatDuration),
		scalar("every", &e.Every, parsePositive, FormatDuration),
	}
	return slices.DeleteFunc(all, func(f field) bool { return !e.Do.Accepts(f.key) })
}

func parsePriority(text string) (int, error) {
	priority, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is no whole number; write it like 5", text)
	}
	return priority, nil
}

func parsePositive(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		return 0, fmt.Errorf("%q is no time at all; raise it or remove the key", text)
	}
	return d, err
}

// YAML writes the scenario so that Read gives it back.
func (s *Scenario) YAML() []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(writeMapping(s.fields(), 0)), encoder.Close()); err != nil {
		panic(fmt.Sprintf("sim: a tree of plain nodes could not be written to memory: %v", err))
	}
	return out.Bytes()
}
