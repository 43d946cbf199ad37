// Shows the tables that tree_data.py writes. Text only ever enters the page as `textContent`.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const tree = byId("tree"), list = byId("rows"), detail = byId("detail"), toggle = byId("dce");
  const ROW_HEIGHT = 20, ROWS_BEYOND_VIEW = 100, MOST_LISTED = 100, MOST_GUIDES = 24, NONE = -1;
  const INVITATION = "Click a row for its details, or a variable for its definition and uses.";

  const rows = data.rows.map(([depth, equation, end, isOpen, survives, ...form]) => (
    { depth, equation, end, isOpen: Boolean(isOpen), survives, form }
  ));
  const digits = String(rows.reduce((most, row) => Math.max(most, row.equation), 0)).length;
  const state = { cursor: 0, selected: NONE, dce: data.dce };
  let visible = [];
  let marks = { definition: NONE, uses: [], isUse: new Set() };
  let drawnAround = 0;

  // The model

  const exists = (number) => !state.dce || rows[number].survives;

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
      if (!exists(number)) continue;
      const { defines, reads } = formOf(number);
      if (defines.includes(atom)) marks.definition = number;
      if (reads.includes(atom)) marks.uses.push(number);
    }
    marks.isUse = new Set(marks.uses);
  }

  function goTo(number) {
    if (!exists(number)) setDce(false);
    for (let parent = parentOf(number); parent >= 0; parent = parentOf(parent)) {
      rows[parent].isOpen = true;
    }
    state.cursor = number;
  }

  function setDce(isOn) {
    if (!toggle) return;
    state.dce = isOn;
    toggle.setAttribute("aria-pressed", isOn);
    select(state.selected);
  }

  function variablesOf(number) {
    const atoms = formOf(number).left.map((span) => data.spans[3 * span + 2]);
    return [...new Set(atoms)].filter((atom) => atom !== NONE);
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

  function markOf(number) {
    const row = rows[number], end = row.end && !row.isOpen ? row.end : number + 1;
    if (number <= marks.definition && marks.definition < end) return element("span", "defines", " \u25cf ");
    const isUsed = end > number + 1 ? marks.uses.some((use) => number <= use && use < end) : marks.isUse.has(number);
    return element("span", "uses", isUsed ? " \u25cb " : "   ");
  }

  function rowElement(number, isCursor) {
    const row = rows[number], form = formOf(number);
    const arrow = row.end ? (row.isOpen ? "\u25be " : "\u25b8 ") : "  ";
    const made = element(
      "div", "",
      element("span", "dim", (row.equation === NONE ? "" : String(row.equation)).padStart(digits)),
      markOf(number),
      element("span", "rule", "\u2502 ".repeat(Math.min(row.depth, MOST_GUIDES))),
      element("span", row.end ? "keyword arrow" : "", arrow),
      element("span", "content", ...spans(form.left, number === marks.definition)),
      element("span", "margin-note", ...spans(form.right)),
    );
    made.id = `row-${number}`;
    made.dataset.row = number;
    made.setAttribute("role", "treeitem");
    made.setAttribute("aria-level", row.depth + 1);
    made.setAttribute("aria-selected", isCursor);
    if (row.end) made.setAttribute("aria-expanded", row.isOpen);
    return made;
  }

  function drawRows() {
    drawnAround = Math.floor(tree.scrollTop / ROW_HEIGHT);
    const first = Math.max(0, drawnAround - ROWS_BEYOND_VIEW), cursor = current();
    const last = drawnAround + Math.ceil(tree.clientHeight / ROW_HEIGHT) + ROWS_BEYOND_VIEW;
    list.style.paddingTop = `${first * ROW_HEIGHT}px`;
    list.replaceChildren(...visible.slice(first, last).map((number) => rowElement(number, number === cursor)));
    tree.setAttribute("aria-activedescendant", `row-${cursor}`);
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
      const hidden = data.atoms[state.selected][4], count = marks.uses.length + hidden;
      const unseen = hidden ? `, ${hidden.toLocaleString("en")} hidden by the filter` : "";
      const words = `read by ${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}${unseen}`;
      sections.push(section(atomLine("", state.selected, true), element("p", "dim", words)));
    }
    if (number !== undefined) {
      const { defines, reads, details } = formOf(number);
      const [params, ...others] = details.map((block) => section(...blockLines(block)));
      const [result, operand] = rows[number].equation === NONE ? ["", ""] : ["out ", "in  "];
      const atoms = [
        ...listed(defines, (atom) => atomLine(result, atom, true)),
        ...listed(reads, (atom) => atomLine(operand, atom, false)),
      ];
      sections.push(params ?? "", section(...atoms), ...others);
    }
    const shown = state.selected === NONE && number !== undefined ? variablesOf(number)[0] : state.selected;
    if (data.atoms[shown]?.[3]) {
      const [letter, , , tracers] = data.atoms[shown];
      sections.push(section(element("p", "heading", `tracers of ${data.texts[letter]}`), ...blockLines(tracers)));
    }
    detail.replaceChildren(...sections);
    if (!detail.textContent) detail.replaceChildren(element("p", "dim", INVITATION));
  }

  function draw(followsCursor = true) {
    findVisible();
    list.style.height = `${visible.length * ROW_HEIGHT}px`;
    list.style.paddingTop = 0;
    const top = position() * ROW_HEIGHT, room = tree.clientHeight - ROW_HEIGHT;
    if (followsCursor) {
      const isFar = top < tree.scrollTop - ROW_HEIGHT || top > tree.scrollTop + room + ROW_HEIGHT;
      tree.scrollTop = isFar ? top - room / 2 : Math.max(top - room, Math.min(tree.scrollTop, top));
    }
    drawRows();
    drawDetail();
  }

  // Keys and clicks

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

  function toMark(choose) {
    if (state.selected === NONE) stepVariable(1);
    const number = choose(current());
    if (number !== undefined && number !== NONE) goTo(number);
  }

  const pageRows = () => Math.floor(tree.clientHeight / ROW_HEIGHT);
  const commands = new Map([
    ["j ArrowDown", () => move(1)],
    ["k ArrowUp", () => move(-1)],
    ["PageDown", () => move(pageRows())],
    ["PageUp", () => move(-pageRows())],
    ["g Home", () => move(-rows.length)],
    ["G End", () => move(rows.length)],
    ["h ArrowLeft", () => sideways(false)],
    ["l ArrowRight", () => sideways(true)],
    ["Space Enter", fold],
    ["E", () => rows.forEach((row) => { row.isOpen = true; })],
    ["C", () => rows.forEach((row) => { row.isOpen = false; })],
    ["w", () => stepVariable(1)],
    ["b", () => stepVariable(-1)],
    ["d", () => toMark(() => marks.definition)],
    ["u", () => toMark((here) => marks.uses.find((use) => use > here) ?? marks.uses[0])],
    ["U", () => toMark((here) => marks.uses.findLast((use) => use < here) ?? marks.uses.at(-1))],
    ["D", () => setDce(!state.dce)],
    ["Escape", () => select(NONE)],
  ].flatMap(([keys, act]) => keys.split(" ").map((key) => [key, act])));

  document.addEventListener("keydown", (event) => {
    const key = event.key === " " ? "Space" : event.key;
    // A button or a pane that has the focus keeps the keys that press or scroll it.
    const isOurs = event.target === tree || event.target === document.body || key.length === 1;
    if (event.ctrlKey || event.metaKey || event.altKey || !isOurs || !commands.has(key)) return;
    if (!visible.length && key !== "D") return;
    event.preventDefault();
    commands.get(key)();
    draw();
  });

  document.addEventListener("click", ({ target, detail: clicks }) => {
    const row = target.closest("[data-row]"), atom = target.closest("[data-atom]");
    // The click that ends a drag leaves the text selected, to be copied.
    if (!getSelection().isCollapsed && !atom) return;
    if (target === toggle) setDce(!state.dce);
    else if (!row && !atom) return;
    if (row) goTo(Number(row.dataset.row));
    if (atom) select(Number(atom.dataset.atom));
    if (target.matches(".arrow")) fold();
    draw(Boolean(row) || target === toggle);
    // A button that a key has pressed keeps the focus, so that it can be pressed again.
    if (row || (target === toggle && clicks)) tree.focus({ preventScroll: true });
  });

  tree.addEventListener("scroll", () => {
    if (Math.abs(tree.scrollTop / ROW_HEIGHT - drawnAround) > ROWS_BEYOND_VIEW / 2) drawRows();
  });
  new ResizeObserver(drawRows).observe(tree);
  setDce(state.dce);
  draw();
})();
