package slurm

// memo lets the jobs that ask for the same things share one copy, which must then not be changed.
// That spares a large cluster's poll most of its garbage. A nil memo shares nothing.
type memo struct {
	resources map[string]tres
	labels    map[string]map[string]string
}

// trim empties a memo that is new or has grown large.
func (m *memo) trim() {
	const most = 20_000
	if m.resources == nil || len(m.resources)+len(m.labels) > most {
		*m = memo{map[string]tres{}, map[string]map[string]string{}}
	}
}

func (m *memo) parseTRES(text string) (tres, error) {
	if m == nil {
		return parseTRES(text)
	}
	if t, ok := m.resources[text]; ok {
		return t, nil
	}
	t, err := parseTRES(text)
	if err == nil {
		m.resources[text] = t
	}
	return t, err
}

func (m *memo) labelsFor(qos string) map[string]string {
	if m != nil && m.labels[qos] != nil {
		return m.labels[qos]
	}
	labels := map[string]string{"qos": qos}
	if m != nil {
		m.labels[qos] = labels
	}
	return labels
}
