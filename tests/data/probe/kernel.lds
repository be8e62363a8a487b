/* The marks that a kernel's linker script leaves. The address comes from -Ttext. */
SECTIONS {
	.text : {
		_text = .;
		_stext = .;
		*(.text .text.*)
		__noinstr_text_start = .;
		*(.noinstr.text)
		__noinstr_text_end = .;
		_etext = .;
	}
	.rodata : { *(.rodata .rodata.*) }
	.data : { *(.data .sdata .toc .got) }
	.init.text : {
		_sinittext = .;
		*(.init.text)
		_einittext = .;
	}
	.bss : { *(.bss .sbss) }
}
