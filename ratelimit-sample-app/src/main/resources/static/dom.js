// Changes only what differs, so that a selection survives and a screen reader hears nothing twice.

export const element = id => document.getElementById(id);

/** Keys and names come from clients, so they are only ever written as text. */
export function write(target, text) {
  if (target.textContent !== text) {
    target.textContent = text;
  }
}

/** Gives a parent one child for each item, and reuses those that it has. */
export function fill(parent, items, create, update) {
  [...parent.children].slice(items.length).forEach(child => child.remove());
  items.forEach((item, index) => update(parent.children[index] ?? parent.appendChild(create()), item));
}
