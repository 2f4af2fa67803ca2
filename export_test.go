package backstop

import "errors"

// Reload does at once what [Backstop.Run] does every few seconds.
func (b *Backstop) Reload() error {
	var failures []error
	for _, v := range b.vendors {
		_, err := v.reload()
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
