#include "compiler/link/weights_object.h"

#include <ar.h>
#include <elf.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "compiler/link/model_name.h"
#include "runtime/weights_format.h"

namespace granary {
namespace {

constexpr uint64_t kAlignment = 4096;

template <typename Struct>
std::string_view BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <typename Struct>
Struct ReadAt(const std::string& file, size_t offset) {
  Struct value;
  GRANARY_CHECK(offset + sizeof(value) <= file.size());
  std::memcpy(&value, &file[offset], sizeof(value));
  return value;
}

template <typename Struct>
void WriteAt(std::string& file, size_t offset, const Struct& value) {
  file.replace(offset, sizeof(value), BytesOf(value));
}

// The planner aligns the end of the weights, so the archive's member needs no padding after them.
uint64_t RoomFor(const LinkInput& input) {
  return runtime::WeightsFileBytes(input.plan.weights_bytes);
}

// The ELF file is written by hand, because LLVM cannot emit a section without its contents.
std::string MakeObject(const LinkInput& input, Elf64_Word weights_type) {
  enum : uint8_t { kNone, kWeights, kStack, kSymbols, kNames, kSectionCount };
  struct Front {
    Elf64_Ehdr header;
    std::array<Elf64_Shdr, kSectionCount> sections;
    std::array<Elf64_Sym, 2> symbols;
  } front{};
  std::string names(1, '\0');
  const auto add_name = [&](std::string_view name) {
    const auto offset = static_cast<Elf64_Word>(names.size());
    names.append(name).push_back('\0');
    return offset;
  };

  front.header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = input.target.architecture == Architecture::kX86 ? Elf64_Half{EM_X86_64}
                                                                   : Elf64_Half{EM_AARCH64},
      .e_version = EV_CURRENT,
      .e_shoff = offsetof(Front, sections),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = kSectionCount,
      .e_shstrndx = kNames};
  front.symbols[1] = {.st_name = add_name(WeightsSymbol(input)),
                      .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                      .st_other = STV_HIDDEN,
                      .st_shndx = kWeights,
                      .st_size = RoomFor(input)};
  front.sections[kWeights] = {.sh_name = add_name(".rodata.granary.weights"),
                              .sh_type = weights_type,
                              .sh_flags = SHF_ALLOC,
                              .sh_size = RoomFor(input),
                              .sh_addralign = kAlignment};
  // Without it, a program would get an executable stack.
  front.sections[kStack] = {.sh_name = add_name(".note.GNU-stack"), .sh_type = SHT_PROGBITS};
  front.sections[kSymbols] = {.sh_name = add_name(".symtab"),
                              .sh_type = SHT_SYMTAB,
                              .sh_offset = offsetof(Front, symbols),
                              .sh_size = sizeof(front.symbols),
                              .sh_link = kNames,
                              .sh_info = 1,
                              .sh_addralign = alignof(Elf64_Sym),
                              .sh_entsize = sizeof(Elf64_Sym)};
  front.sections[kNames] = {.sh_name = add_name(".strtab"), .sh_type = SHT_STRTAB};
  names.resize(names.size() + names.size() % 2);
  front.sections[kNames].sh_offset = sizeof(front);
  front.sections[kNames].sh_size = names.size();
  front.sections[kWeights].sh_offset = sizeof(front) + names.size();
  return std::string(BytesOf(front)).append(names);
}

}  // namespace

std::string WeightsSymbol(const LinkInput& input) {
  return "granary_weights_" + CPrefix(input.name);
}

std::string MakeNobitsWeightsObject(const LinkInput& input) {
  return MakeObject(input, SHT_NOBITS);
}

void ReserveWeightsInSharedLibrary(std::string& library) {
  const auto header = ReadAt<Elf64_Ehdr>(library, 0);
  size_t last_load = 0;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const size_t offset = header.e_phoff + i * sizeof(Elf64_Phdr);
    if (ReadAt<Elf64_Phdr>(library, offset).p_type == PT_LOAD) last_load = offset;
  }
  auto segment = ReadAt<Elf64_Phdr>(library, last_load);
  GRANARY_CHECK(segment.p_flags == PF_R && segment.p_filesz == 0);
  // A segment's offset and address must agree within a page.
  library.resize(library.size() + (segment.p_vaddr - library.size()) % segment.p_align);
  segment.p_offset = library.size();
  segment.p_filesz = segment.p_memsz;
  WriteAt(library, last_load, segment);

  // For tools such as strip, which keep only what a section names.
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const size_t offset = header.e_shoff + i * sizeof(Elf64_Shdr);
    auto section = ReadAt<Elf64_Shdr>(library, offset);
    if (section.sh_addr != segment.p_vaddr) continue;
    section.sh_type = SHT_PROGBITS;
    section.sh_offset = segment.p_offset;
    WriteAt(library, offset, section);
  }
}

std::string MakeTruncatedWeightsObject(const LinkInput& input) {
  return MakeObject(input, SHT_PROGBITS);
}

void ReserveWeightsInStaticLibrary(std::string& archive, const LinkInput& input) {
  const std::string object = MakeTruncatedWeightsObject(input);
  GRANARY_CHECK(archive.ends_with(object));
  constexpr size_t kDigits = sizeof(ar_hdr::ar_size);
  archive.replace(archive.size() - object.size() - sizeof(ar_hdr) + offsetof(ar_hdr, ar_size),
                  kDigits, Format("{:<{}}", object.size() + RoomFor(input), kDigits));
}

}  // namespace granary
