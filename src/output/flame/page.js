// SPDX-License-Identifier: MIT
// The page as a whole. Every action changes the state, which is written to the URL and then shown.
/* global UrlCodec, makeViewer, cached, Graph, Strip, FunctionTable, Menus, element, fill,
	describe, showFooter, showScope, showLegend, showMatched, setFragment */
/* exported Page */
"use strict";

/** A step to a match zooms in if the match would otherwise be narrower than this, in pixels. */
const NARROWEST_MATCH = 12;

class Page {
	/** @param {Profile} profile */
	constructor(profile) {
		const change = this.change.bind(this), { activity } = profile.data;

		this.codec = new UrlCodec(profile);
		this.viewOf = makeViewer(profile);
		/** What the user chose. The view's state lacks zooms that have no samples. */
		this.state = this.codec.read(location.hash).state;
		this.view = this.viewOf(this.state);
		/** The kind of the last change, if the next one may share its history entry. */
		this.series = "";

		/** @type {Map<string, Graph>} by the ids of their canvases */
		this.graphs = new Map();
		/** @type {Graph | null} the one that the keys and the footer are about */
		this.active = null;
		this.menus = new Menus(profile, change);
		this.table = new FunctionTable(profile, change);
		this.strip = activity && new Strip(activity, this.view, range => change({ range }));
		this.searchBox = element("search", HTMLInputElement);

		this.showLegend = cached(showLegend);
		this.findMatches = cached(Page.findMatches);
		/** @type {TreeNode | null} the match that was last stepped to */
		this.match = null;
	}

	/**
	 * @param {Search | null} search
	 * @param {Tree | null} tree
	 * @param {string} widths
	 */
	static findMatches(search, tree, widths) {
		return search && tree ? search.framesIn(tree, widths)
			: { frames: [], hasMore: false };
	}

	get matches() {
		const { search, trees, zoom, state } = this.view;

		return this.findMatches(search, zoom && trees[0], state.widths);
	}

	/** Takes the state from the URL: at the start, and after Back or Forward. */
	load() {
		const { state, unknown } = this.codec.read(location.hash);

		this.state = state;
		this.series = "";
		fill("notice", unknown.length ? `Not in this page: ${unknown.join(", ")}` : "");
		this.show();
	}

	/**
	 * @param {Partial<State>} changes
	 * @param {string} [series] such as "typing": Back undoes a run of these changes at once
	 */
	change(changes, series = "") {
		const before = this.codec.write(this.state);

		this.state = { ...this.state, ...changes };
		fill("notice");
		this.show();

		const fragment = this.codec.write(this.state);
		if (fragment === before)
			return;
		setFragment(fragment, series !== "" && series === this.series);
		this.series = series;
	}

	show() {
		const view = this.view = this.viewOf(this.state), { state } = view;
		const { matches } = this;

		if (this.searchBox.value !== state.search)
			this.searchBox.value = state.search;
		element("invert", HTMLElement).setAttribute("aria-pressed", String(state.inverted));
		element("list", HTMLElement).setAttribute("aria-pressed", String(!!state.table));
		element("reset", HTMLButtonElement).disabled = !this.isZoomed;
		showScope(view, this.menus.show(state), changes => this.change(changes));
		this.showLegend(view.scope, view.zoomed);
		showMatched(view, matches, matches.frames.findIndex(node => node === this.match));
		this.table.show(view);
		this.strip?.show(view);
		this.showGraphs();
	}

	get isZoomed() {
		const { zoom, leafZoom, chosen } = this.view.state;

		return zoom.length > 0 || leafZoom.length > 0 || chosen >= 0;
	}

	showGraphs() {
		const { view, active } = this, { trees, zoom, state } = view;
		const hadFocus = active?.canvas === document.activeElement;
		const ids = zoom ? ["graph"] : ["callers", "callees"];

		element("whole", HTMLElement).hidden = !zoom;
		element("calls", HTMLElement).hidden = !!zoom;
		const graphs = trees.map((tree, i) => this.showGraph(ids[i], {
			view, tree, zoom: zoom || tree.root, hangs: zoom ? state.inverted : i > 0,
		}));
		const next = graphs.find(graph => graph === active) || graphs[0];

		this.activate(next);
		if (hadFocus)
			next.canvas.focus();
	}

	/**
	 * @param {string} id
	 * @param {Scene} scene
	 */
	showGraph(id, scene) {
		const graph = this.graphs.get(id) || new Graph(id, scene, {
			selected: each => this.activate(each),
			opened: (_, node) => this.open(node),
		});

		this.graphs.set(id, graph);
		graph.show(scene);
		return graph;
	}

	/** @param {Graph} graph */
	activate(graph) {
		const { view, tree } = graph.scene, { current } = graph;

		if (view !== this.view)
			return;
		this.active = graph;
		showFooter(describe(view, tree, current));
		element("show-calls", HTMLButtonElement).disabled =
			current.id < 0 || current.id === view.state.chosen;
	}

	/**
	 * Zooms into a frame of the graph. Among callers and callees, it chooses the function.
	 * @param {TreeNode} node
	 * @param {string} [series]
	 */
	open(node, series) {
		const { trees: [tree], zoom, state } = this.view;

		if (!zoom)
			this.change({ chosen: node.id });
		else if (state.inverted)
			this.change({ zoom: state.zoom, leafZoom: tree.pathTo(node) }, series);
		else
			this.change({ zoom: tree.pathTo(node), leafZoom: state.leafZoom }, series);
	}

	zoomOut() {
		const { zoom } = this.view;

		if (!zoom)
			this.change({ chosen: -1 });
		else if (zoom.parent)
			this.open(zoom.parent);
		else
			this.resetZoom();
	}

	resetZoom() {
		this.change({ zoom: [], leafZoom: [], chosen: -1 });
	}

	/** Undoes one choice, the narrowest first. */
	escape() {
		const { search, chosen } = this.state;

		if (search && (document.activeElement === this.searchBox || !this.isZoomed))
			this.change({ search: "" });
		else if (chosen >= 0)
			this.change({ chosen: -1 });
		else if (this.isZoomed)
			this.resetZoom();
		else
			this.change({ range: [] });
		this.active?.canvas.focus();
	}

	showCalls() {
		const id = this.active ? this.active.current.id : -1;

		if (id >= 0)
			this.change({ chosen: id });
	}

	/**
	 * Selects the next or the previous match, and zooms as far out or in as it takes to see it.
	 * @param {1 | -1} direction
	 */
	step(direction) {
		const { active, view: { scope, state, zoom }, matches: { frames } } = this;

		if (!active || !frames.length)
			return;

		const at = frames.findIndex(node => node === this.match);
		const next = at < 0 ? Math.min(direction, 0) : at + direction;
		const match = this.match = frames[(next + frames.length) % frames.length];
		const widest = scope.widthOf(match.counts, state.widths) *
			active.canvas.clientWidth / NARROWEST_MATCH;
		let shown = match;

		while (shown !== zoom && shown.parent &&
			scope.widthOf(shown.parent.counts, state.widths) <= widest)
			shown = shown.parent;
		this.open(shown, "stepping");
		active.reveal(match);
	}
}
