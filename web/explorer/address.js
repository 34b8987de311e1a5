// A view's address. It is all in the fragment, which no host ever sees.

import { isDay } from "../reader/dates.js";

/** @typedef {Record<string, string | number | string[] | undefined>} Settings */

const RELEASE_SETTINGS = ["at", "from"];

/** The address of the view that the page shows, or is about to. */
let followed = location.hash;

export function followAddress() {
  followed = location.hash;
}

/** A browser changes the address some time before it tells the page so. */
export function hasAddressMovedOn() {
  return location.hash !== followed;
}

export function settings() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} name */
export function setting(name) {
  return settings().get(name) ?? undefined;
}

export function offsetSetting() {
  return Math.max(0, Math.floor(Number(setting("offset"))) || 0);
}

/**
 * This view's address with some settings changed. One that is undefined goes.
 * @param {Settings} changes
 */
export function changed(changes, all = settings()) {
  for (const [name, value] of Object.entries(changes)) {
    if (typeof value === "string" || typeof value === "number") {
      all.set(name, String(value));
    } else {
      all.delete(name);
      value?.forEach((item) => all.append(name, item));
    }
  }
  return `#${all}`;
}

/**
 * The address of another view of the same site.
 * @param {string} view
 * @param {Settings} [more]
 */
export function addressOf(view, more) {
  return changed(
    { site: setting("site"), key: setting("key"), view, ...more },
    new URLSearchParams(),
  );
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

/**
 * Puts what a default or a date stood for in the address, so that it can be cited. A date
 * stays beside that, since it can stand for another release when another type is chosen.
 * @param {Settings} exact
 */
export function pin(exact) {
  const dated = RELEASE_SETTINGS.filter((name) => isDay(setting(name)));
  const days = Object.fromEntries(dated.map((name) => [`${name}-day`, setting(name)]));
  const address = changed({ ...exact, ...days });
  if (address !== location.hash) history.replaceState(history.state, "", address);
  followAddress();
}

/**
 * The settings for another type, which is read at the same dates if the visitor gave any.
 * @param {string} type
 * @returns {Settings}
 */
export function forType(type) {
  const releases = RELEASE_SETTINGS.map((it) => [it, setting(`${it}-day`) ?? setting(it)]);
  return { type, ...Object.fromEntries(releases) };
}
