package doctor

func (s *setup) configChecks() []check { return nil }
