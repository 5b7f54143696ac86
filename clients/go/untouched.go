// Keeping the stored text of whatever an update did not change.

package runvars

import (
	"encoding/json"
	"slices"
	"strings"
)

// keepUntouched carries an edit over to the stored text. Decoding and encoding alone would change
// that: 1.10 becomes 1.1, keys are sorted, and those with no field are lost. So it compares the
// encodings from before and after the edit, and keeps the stored text wherever they agree.
func keepUntouched(stored, before, after RawJSON) (RawJSON, error) {
	switch {
	case before == after:
		return stored, nil
	case allStartWith("{", stored, before, after):
		return keepUntouchedKeys(membersOf(stored), membersOf(before), membersOf(after))
	case allStartWith("[", stored, before, after):
		if kept, seen := elementsOf(stored), elementsOf(before); len(kept) == len(seen) {
			return keepUntouchedElements(kept, seen, elementsOf(after))
		}
	}
	return after, nil
}

func keepUntouchedKeys(stored, before, after members) (RawJSON, error) {
	var texts []string
	add := func(key string, value RawJSON) {
		quoted, _ := encode(key) // It came from JSON.
		texts = append(texts, quoted+":"+string(value))
	}
	done := map[string]bool{}
	for _, key := range stored.keys {
		field := fieldFor(key, stored, before)
		done[field] = true
		if before.values[field] != "" && after.values[field] == "" {
			continue // The edit removed it.
		}
		value, err := keepUntouched(stored.values[key], before.values[field], after.values[field])
		if err != nil {
			return "", err
		}
		add(key, value)
	}
	for _, key := range after.keys {
		if !done[key] && after.values[key] != before.values[key] {
			add(key, after.values[key])
		}
	}
	return RawJSON("{" + strings.Join(texts, ",") + "}"), nil
}

// keepUntouchedElements knows an unchanged element wherever it has moved. It can't know which old
// element a changed one came from, so none of those may have keys that the edit did not see.
func keepUntouchedElements(stored, before, after []RawJSON) (RawJSON, error) {
	texts, used := make([]string, len(after)), make([]bool, len(before))
	displaced := map[RawJSON][]int{}
	for i, element := range before {
		if i < len(after) && after[i] == element {
			texts[i], used[i] = string(stored[i]), true
		} else {
			displaced[element] = append(displaced[element], i)
		}
	}
	var changed []int
	for i, element := range after {
		if from := displaced[element]; texts[i] == "" && len(from) > 0 {
			texts[i], used[from[0]], displaced[element] = string(stored[from[0]]), true, from[1:]
		} else if texts[i] == "" {
			texts[i], changed = string(element), append(changed, i)
		}
	}
	for i := range before {
		if len(changed) > 0 && !used[i] && hasUnseenKeys(stored[i], before[i]) {
			return "", failure(ErrTypeMismatch, nil,
				"the update would lose keys of an array's element %d that its type does not write; add fields for them, or update the element at its path", i)
		}
	}
	for _, i := range changed {
		if i < len(before) && !used[i] {
			element, err := keepUntouched(stored[i], before[i], after[i])
			if err != nil {
				return "", err
			}
			texts[i] = string(element)
		}
	}
	return RawJSON("[" + strings.Join(texts, ",") + "]"), nil
}

func hasUnseenKeys(stored, seen RawJSON) bool {
	if allStartWith("{", stored, seen) {
		kept, fields := membersOf(stored), membersOf(seen)
		return slices.ContainsFunc(kept.keys, func(key string) bool {
			value := fields.values[fieldFor(key, kept, fields)]
			return value == "" || hasUnseenKeys(kept.values[key], value)
		})
	}
	if allStartWith("[", stored, seen) {
		kept, elements := elementsOf(stored), elementsOf(seen)
		for i := range min(len(kept), len(elements)) {
			if hasUnseenKeys(kept[i], elements[i]) {
				return true
			}
		}
	}
	return false
}

// fieldFor is the key under which a stored key was encoded again, since encoding/json reads "price" into Price.
func fieldFor(key string, stored, seen members) string {
	if seen.values[key] == "" {
		for _, field := range seen.keys {
			if strings.EqualFold(field, key) && stored.values[field] == "" {
				return field
			}
		}
	}
	return key
}

func allStartWith(bracket string, texts ...RawJSON) bool {
	return !slices.ContainsFunc(texts, func(text RawJSON) bool {
		return !strings.HasPrefix(strings.TrimSpace(string(text)), bracket) || !json.Valid([]byte(text))
	})
}

// members is an object, with its keys in their order.
type members struct {
	keys   []string
	values map[string]RawJSON
}

// membersOf splits the text of an object, which must be valid.
func membersOf(object RawJSON) members {
	split, decoder := members{values: map[string]RawJSON{}}, object.decoder()
	for _, _ = decoder.Token(); decoder.More(); {
		token, _ := decoder.Token()
		key, value := token.(string), RawJSON("")
		_ = decoder.Decode(&value)
		split.keys, split.values[key] = append(split.keys, key), value
	}
	return split
}

// elementsOf splits the text of an array, which must be valid.
func elementsOf(array RawJSON) (elements []RawJSON) {
	_ = array.decoder().Decode(&elements)
	return elements
}
