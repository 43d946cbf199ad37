// Shows the tables that tree_data.py writes. Text only ever enters the page as `textContent`.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const tree = byId("tree"), list = byId("rows"), detail = byId("detail"), toggle = byId("dce");
  const search = byId("search"), help = byId("help");
  const query = search.querySelector("input"), tally = search.querySelector("output");
  const ROW_HEIGHT = 20, ROWS_BEYOND_VIEW = 100, MOST_LISTED = 100, NONE = -1;
  const WIDE_GUIDES = 4, MOST_GUIDES = 12, DRAG = 4;
  const ITEM = 0, LINE = 2;  // Kinds of row.
  const INVITATION = "Click a row for its details, or a variable for its definition and uses.";

  const rows = data.rows.map(([depth, equation, kind, end, isOpen, survives, ...form]) => (
    { depth, equation, kind, end, isOpen: Boolean(isOpen), survives, form }
  ));
  const digits = String(rows.reduce((most, row) => Math.max(most, row.equation), 0)).length;
  const state = { cursor: 0, selected: NONE, dce: data.dce };
  let visible = [];
  let marks = { definition: NONE, uses: [] };
  let matches = [];  // Rows, in order.
  let drawn = { first: 0, around: 0, detailOf: "" };
  let texts = null;  // Of each row, in lower case, once there has been a search.

  // The model

  const exists = (number) => !state.dce || rows[number].survives;
  const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

  function formOf(number) {
    const [left, right, defines, reads, details] = (state.dce && data.pruned[number]) || rows[number].form;
    return { left, right, defines, reads, details };
  }

  function findVisible() {
    visible = [];
    for (let number = 0; number < rows.length;) {
      const row = rows[number];
      if (exists(number)) visible.push(number);
      number = row.end && !(row.isOpen && exists(number)) ? row.end : number + 1;
    }
  }

  // The place of the cursor's row, or of the one before it while that is hidden.
  const position = () => Math.max(0, visible.findLastIndex((number) => number <= state.cursor));
  const current = () => visible[position()];

  function parentOf(number) {
    let parent = number - 1;
    while (parent >= 0 && rows[parent].end <= number) parent--;
    return parent;
  }

  function select(atom) {
    state.selected = atom;
    marks = { definition: NONE, uses: [] };
    for (let number = 0; atom !== NONE && number < rows.length; number++) {
      if (!exists(number) || rows[number].kind !== ITEM) continue;
      const { defines, reads } = formOf(number);
      if (defines.includes(atom)) marks.definition = number;
      if (reads.includes(atom)) marks.uses.push(number);
    }
  }

  function goTo(number) {
    if (!exists(number)) setDce(false);
    for (let parent = parentOf(number); parent >= 0; parent = parentOf(parent)) {
      rows[parent].isOpen = true;
    }
    state.cursor = number;
  }

  function setDce(isOn) {
    state.dce = isOn && Boolean(toggle);
    document.body.classList.toggle("dce", state.dce);
    if (toggle) toggle.textContent = isOn ? "Bring dead code back" : "Remove dead code";
    select(state.selected);
  }

  function variablesOf(number) {
    const { left, defines, reads } = formOf(number);
    const atoms = rows[number].kind === ITEM ? left.map((span) => data.spans[3 * span + 2]) : [...defines, ...reads];
    return [...new Set(atoms)].filter((atom) => atom !== NONE);
  }

  // A match of `layer_1` is none of `layer_10`.
  function find(text) {
    const textOf = (line) => line.map((span) => data.texts[data.spans[3 * span]]).join("");
    texts ??= rows.map(({ form }) => `${textOf(form[0])}  ${textOf(form[1])}`.toLowerCase());
    const wanted = text.trim().toLowerCase().replace(/[^\w\s]/g, "\\$&");
    const pattern = new RegExp(/\d$/.test(wanted) ? `${wanted}(?!\\d)` : wanted);
    return wanted ? [...rows.keys()].filter((number) => exists(number) && pattern.test(texts[number])) : [];
  }

  // The place in the URL

  function fragmentOf(number) {
    return rows[number].equation === NONE ? `#row-${number}` : `#equation-${rows[number].equation}`;
  }

  function rowOfFragment() {
    const [, noun, number] = location.hash.match(/^#(equation|row)-(\d+)$/) ?? [];
    const found = noun === "row" ? Number(number) : rows.findIndex((row) => row.equation === Number(number));
    return rows[found] ? found : data.cursor;
  }

  // Browsers limit how often the history may change, so a held key waits for its end.
  let pendingUrl = 0;
  function notePlace(how, number = current()) {
    clearTimeout(pendingUrl);
    try {
      if (number !== undefined && location.hash !== fragmentOf(number)) history[how](null, "", fragmentOf(number));
    } catch {
      // A notebook's frame has no URL of its own.
    }
  }

  // Drawing

  function element(tag, className, ...children) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
  }

  function variable(text, role, atom, isDefinition) {
    const isLit = atom === state.selected && text === data.texts[data.atoms[atom][0]];
    const made = element("span", isLit ? (isDefinition ? "definition" : "use") : role, text);
    made.dataset.atom = atom;
    return made;
  }

  function spans(line, isDefinition = false) {
    return line.map((span) => {
      const [text, role, atom] = data.spans.slice(3 * span, 3 * span + 3);
      if (atom === NONE) return element("span", data.roles[role], data.texts[text]);
      return variable(data.texts[text], data.roles[role], atom, isDefinition);
    });
  }

  function holdsAny(sorted, start, end) {
    let low = 0, high = sorted.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < start) low = middle + 1;
      else high = middle;
    }
    return sorted[low] < end;
  }

  function markOf(number) {
    const row = rows[number], end = row.end && !row.isOpen ? row.end : number + 1;
    if (number <= marks.definition && marks.definition < end) return element("span", "defines", " \u25cf ");
    if (holdsAny(marks.uses, number, end)) return element("span", "uses", " \u25cb ");
    return element("span", "match", holdsAny(matches, number, end) ? " \u2022 " : "   ");
  }

  function rowElement(number, isCursor) {
    const row = rows[number], form = formOf(number), depth = Math.min(row.depth, MOST_GUIDES);
    const arrow = row.end ? (row.isOpen ? "\u25be " : "\u25b8 ") : "  ";
    const guides = "\u2502 ".repeat(Math.min(depth, WIDE_GUIDES)) + "\u2502".repeat(Math.max(0, depth - WIDE_GUIDES));
    const made = element(
      "div", "",
      element("span", "dim number", (row.equation === NONE ? "" : String(row.equation)).padStart(digits)),
      markOf(number),
      element("span", "rule guides", guides),
      element("span", row.end ? "keyword arrow" : "", arrow),
      element(
        "span", "text",
        element("span", "content", ...spans(form.left, number === marks.definition)),
        element("span", "margin-note", ...spans(form.right)),
      ),
    );
    made.id = `row-${number}`;
    made.dataset.row = number;
    made.style.setProperty("--depth", depth);
    made.setAttribute("role", "treeitem");
    made.setAttribute("aria-level", row.depth + 1);
    made.setAttribute("aria-selected", isCursor);
    if (row.end) made.setAttribute("aria-expanded", row.isOpen);
    return made;
  }

  const drawnAt = (index) => list.children[index - drawn.first];
  const pageRows = () => Math.floor(tree.clientHeight / ROW_HEIGHT);

  // A row that is too long wraps, so only those that are drawn have a known height.
  function indexAtTop() {
    const top = tree.scrollTop, children = [...list.children], last = children.at(-1);
    if (!last || top < children[0].offsetTop) return Math.floor(top / ROW_HEIGHT);
    const index = children.findIndex((it) => it.offsetTop + it.offsetHeight > top);
    if (index >= 0) return drawn.first + index;
    return drawn.first + children.length + Math.floor((top - last.offsetTop - last.offsetHeight) / ROW_HEIGHT);
  }

  // The row at `index` comes to the top of the window, or stays where it is if it is there.
  function drawRows(index = indexAtTop()) {
    const around = Math.max(0, Math.min(index, visible.length - 1)), cursor = current();
    const offset = drawnAt(around) ? tree.scrollTop - drawnAt(around).offsetTop : 0;
    const first = Math.max(0, around - ROWS_BEYOND_VIEW);
    const shown = visible.slice(first, around + pageRows() + ROWS_BEYOND_VIEW);
    drawn = { ...drawn, first, around };
    list.style.padding = `${first * ROW_HEIGHT}px 0 ${(visible.length - first - shown.length) * ROW_HEIGHT}px`;
    list.replaceChildren(...shown.map((number) => rowElement(number, number === cursor)));
    tree.scrollTop = (drawnAt(around)?.offsetTop ?? 0) + offset;
    tree.setAttribute("aria-activedescendant", `row-${cursor}`);
  }

  function showCursor() {
    const index = position(), top = indexAtTop();
    if (index < top - 1 || index > top + pageRows()) {
      list.replaceChildren();
      drawRows(index - Math.floor(pageRows() / 2));
    }
    const { offsetTop = 0, offsetHeight = 0 } = drawnAt(index) ?? {};
    tree.scrollTop = Math.min(offsetTop, Math.max(offsetTop + offsetHeight - tree.clientHeight, tree.scrollTop));
  }

  const blockLines = (block) => data.blocks[block].map((line) => element("p", "", ...spans(line)));
  const section = (...lines) => element("section", "", ...lines);

  function atomLine(keyword, atom, isDefinition) {
    const [letter, called, type] = data.atoms[atom];
    const text = data.texts[letter];
    const name = called === NONE ? element("span", "literal", text) : variable(text, "variable", atom, isDefinition);
    const own = data.texts[called] ? [" ", element("span", "path", data.texts[called])] : [];
    return element("p", "", element("span", "keyword", keyword), name, " ", ...spans(data.blocks[type][0]), ...own);
  }

  function listed(members, line) {
    const rest = members.length - MOST_LISTED;
    const more = rest > 0 ? [element("p", "dim", `and ${rest.toLocaleString("en")} more`)] : [];
    return [...members.slice(0, MOST_LISTED).map(line), ...more];
  }

  function drawDetail() {
    const sections = [], number = current();
    if (state.selected !== NONE) {
      const hidden = data.atoms[state.selected][4];
      const unseen = hidden ? `, ${hidden.toLocaleString("en")} hidden by the filter` : "";
      const words = `read by ${counted(marks.uses.length + hidden, "row", "rows")}${unseen}`;
      sections.push(section(atomLine("", state.selected, true), element("p", "dim", words)));
    }
    if (number !== undefined) {
      const { left, defines, reads, details } = formOf(number), { kind, equation } = rows[number];
      const [params, ...others] = details.map((block) => section(...blockLines(block)));
      const [result, operand] = kind === ITEM && equation === NONE ? ["", ""] : ["out ", "in  "];
      const atoms = [
        ...listed(defines, (atom) => atomLine(result, atom, true)),
        ...listed(reads, (atom) => atomLine(operand, atom, false)),
      ];
      if (kind !== ITEM && params) sections.push(section(element("p", "", ...spans(left))));
      sections.push(params ?? "", section(...atoms), ...others);
    }
    const shown = state.selected === NONE && number !== undefined ? variablesOf(number)[0] : state.selected;
    if (data.atoms[shown]?.[3]) {
      const [letter, , , tracers] = data.atoms[shown];
      sections.push(section(element("p", "heading", `tracers of ${data.texts[letter]}`), ...blockLines(tracers)));
    }
    detail.replaceChildren(...sections);
    if (!detail.textContent) detail.replaceChildren(element("p", "dim", INVITATION));
    if (drawn.detailOf !== `${number} ${state.selected}`) detail.scrollTop = 0;
    drawn.detailOf = `${number} ${state.selected}`;
  }

  function drawTally() {
    const here = matches.indexOf(current());
    const total = counted(matches.length, "match", "matches");
    tally.textContent = here < 0 ? total : `${(here + 1).toLocaleString("en")} of ${total}`;
    if (matches[1] !== undefined) tally.textContent += " \u00b7 n goes to the next";
  }

  function draw(followsCursor = true) {
    findVisible();
    drawRows();
    if (followsCursor) showCursor();
    drawDetail();
    drawTally();
  }

  // What the reader does. A jump leaves a place for Back to return to.

  function act(change, isJump, followsCursor = true) {
    if (isJump) notePlace("replaceState");
    change();
    draw(followsCursor);
    clearTimeout(pendingUrl);
    if (isJump) notePlace("pushState");
    else pendingUrl = setTimeout(notePlace, isRepeating ? 200 : 0, "replaceState");
  }

  function move(by) {
    state.cursor = visible[Math.max(0, Math.min(position() + by, visible.length - 1))];
  }

  function sideways(opens) {
    const number = current(), row = rows[number];
    if (row.end && row.isOpen !== opens) row.isOpen = opens;
    else if (opens && row.end) move(1);
    else if (!opens && parentOf(number) >= 0) state.cursor = parentOf(number);
  }

  function fold() {
    const number = rows[current()].end ? current() : parentOf(current());
    if (number < 0) return;
    rows[number].isOpen = !rows[number].isOpen;
    state.cursor = number;
  }

  function stepVariable(by) {
    const atoms = variablesOf(current()), here = atoms.indexOf(state.selected);
    if (atoms.length) select(atoms.at(here < 0 ? Math.min(by, 0) : (here + by) % atoms.length));
  }

  const isFoldedLine = (number) => rows[number].kind === LINE && !rows[number].isOpen;

  // Someone who is on a folded line is taken to lines, and not to equations.
  function toMark(choose) {
    if (state.selected === NONE) stepVariable(1);
    const here = current(), number = choose(here, isFoldedLine(here) ? rows[here].end - 1 : here);
    if (number === undefined || number === NONE) return;
    let line = isFoldedLine(here) ? number : NONE;
    while (line >= 0 && !isFoldedLine(line)) line = parentOf(line);
    goTo(line >= 0 ? line : number);
  }

  const after = (numbers, row) => numbers.find((it) => it > row) ?? numbers[0];
  const before = (numbers, row) => numbers.findLast((it) => it < row) ?? numbers.at(-1);

  function toMatch(choose) {
    if (matches.length) goTo(choose(matches, current()));
  }

  function showMatches(found) {
    matches = found;
    search.hidden = !found.length && document.activeElement !== query;
  }

  function openSearch() {
    search.hidden = false;
    query.focus();
    query.select();
  }

  function drop() {
    if (search.hidden) return select(NONE);
    tree.focus();
    showMatches([]);
  }

  const table = (entries) => new Map(entries.flatMap(([keys, it]) => keys.split(" ").map((key) => [key, it])));
  const moves = table([
    ["j ArrowDown \u2193", () => move(1)],
    ["k ArrowUp", () => move(-1)],
    ["PageDown", () => move(pageRows())],
    ["PageUp", () => move(-pageRows())],
    ["h ArrowLeft", () => sideways(false)],
    ["l ArrowRight", () => sideways(true)],
    ["Space Enter", fold],
    ["E", () => rows.forEach((row) => { row.isOpen = true; })],
    ["C", () => rows.forEach((row) => { row.isOpen = false; })],
    ["w", () => stepVariable(1)],
    ["b", () => stepVariable(-1)],
    ["D", () => setDce(!state.dce)],
    ["/", openSearch],
    ["?", () => help.showModal()],
    ["Escape", drop],
  ]);
  const jumps = table([
    ["g Home", () => move(-rows.length)],
    ["G End", () => move(rows.length)],
    ["d", () => toMark(() => marks.definition)],
    ["u", () => toMark((_, last) => after(marks.uses, last))],
    ["U", () => toMark((first) => before(marks.uses, first))],
    ["n", () => toMatch(after)],
    ["N", () => toMatch(before)],
  ]);

  function press(key) {
    const change = moves.get(key) ?? jumps.get(key);
    if (!change || !(visible.length || "D?".includes(key))) return false;
    act(change, jumps.has(key));
    return true;
  }

  let isRepeating = false;
  document.addEventListener("keydown", (event) => {
    const key = event.key === " " ? "Space" : event.key, { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    // What Tab has given the focus keeps the keys that press or scroll it.
    const isTheirs = target.matches("button, summary") ? ["Space", "Enter"].includes(key) : key.length > 1;
    if (target === query ? key !== "Escape" : isTheirs && target !== tree && target !== document.body) return;
    isRepeating = event.repeat;
    if (press(key)) event.preventDefault();
  });

  query.addEventListener("input", () => act(() => showMatches(find(query.value)), false, false));
  query.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    act(() => toMatch((numbers, row) => after(numbers, row - 1)), true);
    if (matches.length) tree.focus({ preventScroll: true });
  });

  function followLead(lead) {
    const numbers = lead.dataset.rows.split(" ").map(Number);
    query.value = "";
    showMatches(numbers[1] === undefined ? [] : [...new Set(numbers)].sort((a, b) => a - b));
    goTo(numbers[0]);
  }

  let pressedAt = { x: 0, y: 0 };
  document.addEventListener("mousedown", ({ x, y }) => { pressedAt = { x, y }; });
  document.addEventListener("click", ({ target, x, y, detail: clicks }) => {
    if (target.matches("#help button")) help.close();
    if (target.closest("#help, #search")) return;
    const [row, atom, lead, hint] = ["row", "atom", "rows", "key"].map((it) => target.closest(`[data-${it}]`));
    // A button that a key has pressed keeps the focus, so that it can be pressed again.
    if (clicks || lead) tree.focus({ preventScroll: true });
    // A drag or a double click selects text to be copied, which drawing anew would drop.
    const isDrag = clicks && Math.hypot(x - pressedAt.x, y - pressedAt.y) > DRAG;
    if (isDrag || (clicks > 1 && !target.closest("button, .arrow"))) return;
    if (hint) press(hint.dataset.key);
    else if (lead) act(() => followLead(lead), true);
    else if (target === toggle) press("D");
    else if (row || atom) {
      act(() => {
        if (row) goTo(Number(row.dataset.row));
        if (atom) select(Number(atom.dataset.atom));
        if (target.matches(".arrow")) fold();
      }, false, Boolean(row));
    }
  });

  function followUrl() {
    if (rows.length) goTo(rowOfFragment());
    draw();
  }

  tree.addEventListener("scroll", () => {
    if (Math.abs(indexAtTop() - drawn.around) > ROWS_BEYOND_VIEW / 2) drawRows();
  });
  new ResizeObserver(() => drawRows()).observe(tree);
  addEventListener("popstate", followUrl);
  addEventListener("pagehide", () => location.hash && notePlace("replaceState"));
  setDce(state.dce);
  followUrl();
})();
